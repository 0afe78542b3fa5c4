// What a script needs to crash on a stray access, as it did under opdrift's own allocator.
#pragma once

#include <string_view>

namespace opdrift {

// LibTorch and oneDNN take their memory from posix_memalign.
inline constexpr std::string_view kGuardPagesSource =
    R"(// Each tensor now ends at a page that cannot be touched, so that a stray access crashes.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
static char *arena, *unused;
extern "C" void __libc_free(void*);
extern "C" void free(void* p) noexcept { if (p < arena || p >= unused) __libc_free(p); }
extern "C" int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  const size_t page = getpagesize(), used = (size + alignment - 1) & -alignment, room = (used + page - 1) & -page;
  if (alignment > page || size > 1L << 30) return (*out = memalign(alignment, size)) ? 0 : 12;
  if (!arena) arena = unused = (char*)mmap(0, 1L << 36, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  char* block = __atomic_fetch_add(&unused, room + page, __ATOMIC_RELAXED);
  *out = block + room - used;
  return mprotect(block, room, PROT_READ | PROT_WRITE) ? 12 : 0;
})";

}  // namespace opdrift
