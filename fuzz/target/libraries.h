// The machine code of LibTorch, as it is loaded in this process.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace opdrift {

struct Library {
  // One row of the unwinder's sorted table, which even a stripped library has.
  struct Entry {
    std::int32_t start;
    std::int32_t description;
  };

  std::span<unsigned char> code;
  const unsigned char* codeOnDisk;
  unsigned char* table;  // What the entries count from.
  std::span<const Entry> functions;

  bool holds(const unsigned char* address) const {
    return address >= code.data() && address < code.data() + code.size();
  }
  const unsigned char* original(const unsigned char* address) const {
    return codeOnDisk + (address - code.data());
  }
  unsigned char* startOf(const Entry& entry) const { return table + entry.start; }
  // 0 if no function starts there. Safe in a signal handler.
  std::size_t sizeOfFunctionAt(const unsigned char* address) const;
};

// libtorch_cpu and each library that links it, such as libtorch_cuda or a custom operator. One that
// was built with -fsanitize=fuzzer-no-link reports to libFuzzer by itself, and is left out.
std::vector<Library> uninstrumentedTorchLibraries();

}  // namespace opdrift
