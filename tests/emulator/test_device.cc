#include "tests/emulator/test_device.h"

#include <algorithm>

#include "emulator/runtime/device.h"
#include "emulator/runtime/memory.h"

namespace opdrift::emulator {

TestDevice::TestDevice(Schedule schedule) : schedule_(schedule) { beginRun({}, *this); }

TestDevice::~TestDevice() {
  std::ranges::for_each(allocations_, deallocate);
  endRun();
}

int* TestDevice::unwritten(std::size_t count) {
  return static_cast<int*>(allocations_.emplace_back(allocate(count * sizeof(int))));
}

int* TestDevice::upload(const std::vector<int>& values) {
  int* data = unwritten(values.size());
  cudaMemcpyAsync(data, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice);
  return data;
}

void* TestDevice::bytes(std::size_t count) {
  void* data = allocations_.emplace_back(allocate(count));
  cudaMemsetAsync(data, 0, count);
  return data;
}

std::vector<int> TestDevice::download(const int* data, std::size_t count) {
  std::vector<int> values(count);
  cudaMemcpyAsync(values.data(), data, count * sizeof(int), cudaMemcpyDeviceToHost);
  return values;
}

bool TestDevice::saw(Hazard::Kind kind) const {
  return std::ranges::count(hazards_, kind, &Hazard::kind) > 0;
}

bool TestDevice::isClean() const { return hazards_.empty() && !currentFault(); }

std::string TestDevice::fault(Fault::Kind kind) {
  return currentFault() && currentFault()->kind == kind ? currentFault()->what : "";
}

std::vector<Schedule> everySchedule() {
  std::vector<Schedule> schedules(32);
  for (unsigned bits = 0; bits < schedules.size(); ++bits)
    schedules[bits] = {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0, (bits & 8) != 0 ? 5U : 0U,
                       (bits & 16) != 0};
  return schedules;
}

}  // namespace opdrift::emulator
