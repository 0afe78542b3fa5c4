// One run on the emulated GPU: its schedule, its memory, and what the emulator reports.
#pragma once

#include "core/backends/libtorch/memory.h"
#include "emulator/emulator.h"

namespace opdrift::libtorch {

class EmulatedRun final : public Memory, private emulator::Observer {
 public:
  // All choices follow from the program and from `log`'s variation, so a run repeats.
  EmulatedRun(const Graph& graph, Emulation& log, const Progress& progress);
  ~EmulatedRun() override;
  EmulatedRun(const EmulatedRun&) = delete;
  EmulatedRun& operator=(const EmulatedRun&) = delete;

  void upload(std::span<const Upload> uploads) override;
  at::Tensor blank(DType dtype, Index elements) override;
  bool download(std::span<const Download> downloads) override;
  std::optional<Failure> takeFault() override;

 private:
  emulator::Schedule onLaunch(const emulator::LaunchSite& site) override;
  void onHazard(const emulator::Hazard& hazard) override;
  void note(Emulation::Event::Kind kind, bool inSharedMemory = false, std::uintptr_t code = 0);
  Pass currentPass() const;

  emulator::Emulator& emulator_;
  Emulation& log_;
  const Progress& progress_;
  std::uint64_t seed_;
  bool guardsGaps_;
  emulator::LaunchSite site_{};
};

}  // namespace opdrift::libtorch
