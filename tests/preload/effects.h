// What planted faults look for, and what they do.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>

#include "tests/preload/planting.h"

namespace planted {

using C = const Call&;

inline bool isChannelsLast(const at::Tensor& t) {
  return t.dim() == 4 && !t.is_contiguous() && t.is_contiguous(at::MemoryFormat::ChannelsLast);
}
inline bool isExpanded(const at::Tensor& t) {
  for (int axis = 0; axis < t.dim(); ++axis) {
    if (t.size(axis) > 1 && t.stride(axis) == 0) return true;
  }
  return false;
}
inline bool is(const at::Tensor& t, at::ScalarType type) { return t.scalar_type() == type; }
inline bool any(const at::Tensor& mask) { return mask.any().item<bool>(); }

inline at::Tensor lastElement(at::Tensor t) {
  while (t.dim() > 0) t = t.select(0, -1);
  return t;
}

inline void zeroLast(C c) { lastElement(c.result).zero_(); }
inline void growByTenth(C c) { c.result.mul_(1.1); }
inline void dropNan(C c) { c.result.masked_fill_(c.result.isnan(), 0); }
inline void addHundredUlps(C c) {
  const at::Tensor plain = c.result.isfinite().logical_and(c.result.ne(0));
  c.result.view(at::kInt).add_(plain.to(at::kInt), 100);
}
inline void overrunByOneByte(C c) {
  static_cast<char*>(c.result.storage().mutable_data())[c.result.storage().nbytes()] = 0;
}
// Past the slack that alignment leaves.
inline void readPastInput(C c) {
  const c10::Storage storage = c.tensor(0).storage();
  const auto* bytes = static_cast<const volatile char*>(storage.data());
  [[maybe_unused]] const char stray = bytes[(storage.nbytes() + 63) / 64 * 64];
}
inline void leaveLastUnwritten(C c) { lastElement(c.result).copy_(c.result.new_empty({})); }
inline void segfault(C /*c*/) { std::raise(SIGSEGV); }
inline void divideByZero(C /*c*/) { std::raise(SIGFPE); }
inline void refuse(C /*c*/) {
  TORCH_CHECK(false, "planted <b>refusal</b> with ``` and \"quotes\"");
}
inline void hang(C /*c*/) {
  while (true) sleep(1);
}
inline void overrunInput(C c) { overrunByOneByte({{}, c.tensor(0)}); }
inline void accessIllegally(C /*c*/) {
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "opdriftSimulateIllegalAccess"))();
}

inline void neverFinish(C /*c*/) {
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "opdriftSimulateEndlessKernel"))();
}

}  // namespace planted
