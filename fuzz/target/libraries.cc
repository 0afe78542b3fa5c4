#include "fuzz/target/libraries.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

namespace opdrift {
namespace {

template <class Value>
Value read(const unsigned char* address) {
  Value value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

std::span<const ElfW(Phdr)> segmentsOf(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

unsigned char* loadedAt(const dl_phdr_info& object, ElfW(Addr) address) {
  return reinterpret_cast<unsigned char*>(object.dlpi_addr + address);  // NOLINT(*-int-to-ptr)
}

// The names of the libraries and symbols that an object needs or offers.
std::string_view dynamicNamesOf(const dl_phdr_info& object) {
  ElfW(Addr) start = 0;
  std::size_t size = 0;
  for (const ElfW(Phdr) & segment : segmentsOf(object)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* item = reinterpret_cast<const ElfW(Dyn)*>(loadedAt(object, segment.p_vaddr));
         item->d_tag != DT_NULL; ++item) {
      if (item->d_tag == DT_STRTAB) start = item->d_un.d_ptr;
      if (item->d_tag == DT_STRSZ) size = item->d_un.d_val;
    }
  }
  // The loader has made the address absolute in most objects.
  if (start >= object.dlpi_addr) start -= object.dlpi_addr;
  return {reinterpret_cast<const char*>(loadedAt(object, start)), size};
}

const unsigned char* mapFromDisk(const char* path, const ElfW(Phdr) & segment) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return nullptr;
  void* memory =
      mmap(nullptr, segment.p_offset + segment.p_filesz, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  return memory == MAP_FAILED ? nullptr : static_cast<unsigned char*>(memory) + segment.p_offset;
}

std::optional<Library> describe(const dl_phdr_info& object) {
  // Version 1, with 32-bit offsets throughout: what every linker writes for x86-64.
  constexpr std::uint32_t kUsualHeader = 0x3b031b01;
  const ElfW(Phdr)* code = nullptr;
  unsigned char* table = nullptr;
  for (const ElfW(Phdr) & segment : segmentsOf(object)) {
    const bool isCode = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
    if (isCode && (code == nullptr || segment.p_filesz > code->p_filesz)) code = &segment;
    if (segment.p_type == PT_GNU_EH_FRAME) table = loadedAt(object, segment.p_vaddr);
  }
  if (code == nullptr || table == nullptr || read<std::uint32_t>(table) != kUsualHeader) return {};
  const unsigned char* onDisk = mapFromDisk(object.dlpi_name, *code);
  if (onDisk == nullptr) return {};
  return Library{{loadedAt(object, code->p_vaddr), code->p_filesz},
                 onDisk,
                 table,
                 {reinterpret_cast<Library::Entry*>(table + 12), read<std::uint32_t>(table + 8)}};
}

}  // namespace

std::size_t Library::sizeOfFunctionAt(const unsigned char* address) const {
  const auto found = std::ranges::lower_bound(functions, address - table, {}, &Entry::start);
  if (found == functions.end() || startOf(*found) != address) return 0;
  // A description gives the start again, and then the size. If it does not, its encoding is rare.
  const unsigned char* start = table + found->description + 8;
  return start + read<std::int32_t>(start) == address ? read<std::uint32_t>(start + 4) : 0;
}

std::vector<Library> uninstrumentedTorchLibraries() {
  std::vector<Library> libraries;
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
    const bool isProgram = *object->dlpi_name == '\0';
    const std::string_view names = dynamicNamesOf(*object);
    if (isProgram || names.find("libtorch_cpu.so") == std::string_view::npos ||
        names.find("__sanitizer_cov_8bit_counters_init") != std::string_view::npos)
      return 0;
    if (const std::optional<Library> library = describe(*object))
      static_cast<std::vector<Library>*>(found)->push_back(*library);
    return 0;
  };
  dl_iterate_phdr(visit, &libraries);
  return libraries;
}

}  // namespace opdrift
