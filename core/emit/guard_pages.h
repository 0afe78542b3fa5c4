// What a script needs to crash on a stray access, as it did under opdrift's own allocator.
#pragma once

#include <string_view>

namespace opdrift {

// LibTorch and oneDNN take their memory from posix_memalign.
inline constexpr std::string_view kGuardPagesSource =
    R"(// Each tensor now ends at a page that cannot be touched, so that a stray access crashes.
// The few bytes that alignment leaves before that page are checked when it is freed.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static char *arena, *unused;
extern "C" void __libc_free(void*);
extern "C" void free(void* p) noexcept {
  if (p < arena || p >= unused) return __libc_free(p);
  char *gap = (char*)p + ((size_t*)p)[-1], *first = (char*)((size_t)p & -(size_t)getpagesize());
  for (; (size_t)gap % getpagesize(); ++gap) if (*gap != 0x5a) abort();
  mprotect(first, gap - first, PROT_NONE);
}
extern "C" int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  const size_t page = getpagesize(), used = (size + alignment - 1) & -alignment, room = (used + page) & -page;
  if (alignment > page || size > 1L << 30) return (*out = memalign(alignment, size)) ? 0 : 12;
  if (!arena) arena = unused = (char*)mmap(0, 1L << 36, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  char* block = __atomic_fetch_add(&unused, room + page, __ATOMIC_RELAXED);
  if (mprotect(block, room, PROT_READ | PROT_WRITE)) return 12;
  *out = block + room - used;
  ((size_t*)*out)[-1] = size;
  memset((char*)*out + size, 0x5a, used - size);
  return 0;
})";

}  // namespace opdrift
