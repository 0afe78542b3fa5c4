// A backend that runs in a Python process, as NAME[:DEVICE][@PYTHON] names it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opdrift {

enum class Framework : std::uint8_t { torch, torchscript, compile, onnxruntime, command, jittor };
inline constexpr std::array<std::string_view, 6> kFrameworkNames{
    "torch", "torchscript", "compile", "onnxruntime", "command", "jittor"};

struct Target {
  Framework framework = Framework::torch;
  std::optional<int> cudaDevice;
  std::string python;                // Empty for the default one.
  std::vector<std::string> command;  // The words of an ONNX compiler's command.

  // For a signature, so with no path and no device number.
  std::string name() const;
  bool isOnnx() const {
    return framework == Framework::onnxruntime || framework == Framework::command;
  }
  // Whether it shows only the ends of a graph.
  bool fuses() const { return framework != Framework::torch; }
  bool usesTorch() const { return framework != Framework::jittor; }
  // Whether it promises what eager PyTorch gives for NaN, infinities and huge values.
  bool followsTorch() const { return usesTorch() && !isOnnx(); }
  bool compilesSlowly() const { return framework >= Framework::compile; }
  // How many inputs to run a program on, once it is compiled.
  int rounds() const { return compilesSlowly() && framework != Framework::command ? 16 : 1; }
};

// Nothing if the name is not a framework's. Throws BadInput for a bad device or an empty path.
std::optional<Target> parseTarget(std::string_view spec);

// Splits at spaces outside quotes, and expands nothing. Throws BadInput for a bad template.
std::vector<std::string> parseCommand(std::string_view text);

}  // namespace opdrift
