// What a backend can do. The rest of opdrift asks this, and never what a backend is called.
#pragma once

#include <string>

namespace opdrift {

struct BackendInfo {
  std::string name;            // For a signature, so with no path and no device number.
  std::string label;           // For a report.
  std::string device = "cpu";  // Its type, as torch names it.
  bool isLinked = true;        // It runs in this process, where a crash ends us too.
  bool isEmulated = false;
  bool exposesIntermediates = true;  // Otherwise only a graph's outputs and its inputs' gradients.
  bool computesGradients = true;
  bool usesTorch = true;  // PyTorch's own kernels are at work in it, at least in an eager stage.
  bool exportsModel = false;  // To ONNX. A slower run then has a witness of who is at fault.
  bool compilesSlowly = false;
  int rounds = 1;     // How many sets of values a program is run on, once it is compiled.
  int batchSize = 1;  // The most programs that the fuzzer gives it in one compilation.

  // Any accelerator is allowed the arithmetic of CUDA's kernels.
  bool hasGpuNumerics() const { return device != "cpu"; }
  bool isLinkedGpu() const { return isLinked && hasGpuNumerics() && !isEmulated; }
  bool isDeviceInPython() const { return !isLinked && exposesIntermediates && device != "cpu"; }
  // Whether it promises what eager PyTorch gives for NaN, infinities and huge values.
  bool followsTorch() const { return usesTorch && !exportsModel; }
};

// Stages that every compiler, or every backend that exports a model, has.
inline constexpr std::string_view kEagerStage = "eager";
inline constexpr std::string_view kExporterStage = "exporter";

// Signatures name the linked LibTorch by its device alone.
inline bool isLinkedBackend(std::string_view name) { return name == "cpu" || name == "cuda"; }

inline BackendInfo linkedInfo(std::string_view device, bool isEmulated = false) {
  return {.name = std::string(device),
          .label = device == "cpu" ? "CPU" : (isEmulated ? "emulated CUDA" : "CUDA"),
          .device = std::string(device),
          .isEmulated = isEmulated};
}

}  // namespace opdrift
