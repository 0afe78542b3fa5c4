// Faults planted in LibTorch's kernels. OPDRIFT_PLANT holds their names, with commas between;
// OPDRIFT_PLANT=list prints each name with the signature that it should get, and list-deep,
// list-families and list-generic do so for the other tables.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <vector>

namespace planted {

// One call of a kernel that has just returned.
struct Call {
  std::vector<c10::IValue> arguments;
  at::Tensor result;
  c10::IValue second;

  const at::Tensor& tensor(int i) const { return arguments[i].toTensor(); }
  bool has(int i) const {
    return !arguments[i].isNone() && (!arguments[i].isTensor() || tensor(i).defined());
  }
  bool flag(int i) const { return arguments[i].toBool(); }
  std::int64_t integer(int i) const { return arguments[i].toInt(); }
  double real(int i) const { return arguments[i].toScalar().toDouble(); }
  std::int64_t entry(int i, int axis) const {
    const auto list = arguments[i].toIntVector();
    return list.empty() ? 0 : list[axis];
  }
};

enum class Where : std::uint8_t { cpu, cuda, both };

struct Fault {
  const char* name;
  const char* signature;  // Null for one that serves a single test, and is not listed.
  const char* kernel;
  bool (*trigger)(const Call&);
  void (*effect)(const Call&);  // If it is null, the kernel leaves its out= tensor as it was.
  Where where = Where::cpu;
};

const std::vector<Fault>& faults();
const std::vector<Fault>& deepFaults();
const std::vector<Fault>& familyFaults();
const std::vector<Fault>& genericFaults();
const std::vector<Fault>& cudaArithmetic();

}  // namespace planted
