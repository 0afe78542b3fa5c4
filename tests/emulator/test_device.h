// The emulator's runtime, with no PyTorch on top.
#pragma once

#include <vector>

#include "emulator/emulator.h"

namespace opdrift::emulator {

// One run, for as long as it lives.
class TestDevice : Observer {
 public:
  explicit TestDevice(Schedule schedule = {});
  ~TestDevice() override;
  TestDevice(const TestDevice&) = delete;
  TestDevice& operator=(const TestDevice&) = delete;

  int* unwritten(std::size_t count);
  int* upload(const std::vector<int>& values);
  void* bytes(std::size_t count);  // Zeros.
  static std::vector<int> download(const int* data, std::size_t count);

  bool saw(Hazard::Kind kind) const;
  bool isClean() const;
  // Empty unless the run has ended in a fault of this kind.
  static std::string fault(Fault::Kind kind);

 private:
  Schedule onLaunch(const LaunchSite& /*site*/) override { return schedule_; }
  void onHazard(const Hazard& hazard) override { hazards_.push_back(hazard); }

  Schedule schedule_;
  std::vector<Hazard> hazards_;
  std::vector<void*> allocations_;
};

// Each direction of blocks, warps and lanes, with and without rotation and interleaving.
std::vector<Schedule> everySchedule();

}  // namespace opdrift::emulator
