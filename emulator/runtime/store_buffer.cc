#include "emulator/runtime/store_buffer.h"

#include <vector>

#include "emulator/cuda/calls.h"

namespace opdrift::emulator {
namespace {

struct StoredByte {
  char* address;
  char value;
};

std::vector<StoredByte> overwritten;
std::vector<StoredByte> heldBack;

}  // namespace

void logStore(void* address, std::size_t bytes) {
  for (char* byte = static_cast<char*>(address); bytes > 0; --bytes, ++byte)
    overwritten.push_back({byte, *byte});
}

void fence() noexcept { overwritten.clear(); }

void holdBackStores() {
  for (const StoredByte& byte : overwritten) heldBack.push_back({byte.address, *byte.address});
  for (; !overwritten.empty(); overwritten.pop_back())
    *overwritten.back().address = overwritten.back().value;
}

void releaseStores() {
  for (const StoredByte& byte : heldBack) *byte.address = byte.value;
  heldBack = {};
  overwritten = {};
}

}  // namespace opdrift::emulator
