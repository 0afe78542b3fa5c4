// A program as a script that fails while a fault exists, and succeeds once it is fixed.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/experiment.h"

namespace opdrift {

// What a script checks after it has run the program.
struct Check {
  std::optional<TensorRole> role;  // Nothing if it only has to run to its end.
  ValueId node = -1;
  int operand = 0;

  // With no values, the tensor's shape and dtype are checked.
  Values expected;
  double tolerance = 0;
  std::optional<Shape> position;  // Of the one element that `expected` holds, if it is not all.
  std::optional<Shape> equalInputElement;  // Of an element that must equal that one, instead.
  bool mayBeNonFinite = false;
  bool watchesOperand = false;  // That it is unchanged, in place of a role.

  std::string device = "cpu";
  // It was found in Python, whose release may be older than ours.
  bool isOfBindings = false;
  std::vector<std::string> imports;
  bool avoidsCudnn = false;  // And fused attention, as the emulator has neither.
  bool mayHang = false;
  bool mayOverrun = false;
  bool needsMemcheck = false;
  bool needsGuardPages = false;
  bool needsOneThread = false;
  bool mayBeUnwritten = false;

  bool onCuda() const { return device == "cuda"; }
};

// As LibTorch is set up for a run on a GPU, and as the bounds assume. Old releases lack some, and
// take the assignment as a plain attribute.
inline constexpr std::string_view kFullPrecisionInPython =
    "matmul = torch.backends.cuda.matmul  # Full precision, as it was found.\n"
    "matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False\n"
    "matmul.allow_fp16_reduced_precision_reduction = False\n"
    "matmul.allow_bf16_reduced_precision_reduction = False";

// Goes before a script's command, to show a stray access on a GPU.
inline constexpr std::string_view kMemcheckCommand =
    "PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1";

std::string emitPython(const Graph& graph, const Check& check);

// What the script of a generic call compares it with.
struct GenericCheck {
  enum class Witness : std::uint8_t { plain, float64, definition, differences };

  Witness witness = Witness::plain;
  std::vector<Transform> modes;  // Of a derivative, from the inside out.
  // A compiler's lines that make `compiled` of `model` and `xs`. It is held against eager mode.
  std::string compiling;
};

std::string emitGenericPython(const Graph& graph, const Check& check, const GenericCheck& generic);
// Not for a derivative or a batch, which need torch.func.
std::string emitGenericCpp(const Graph& graph, const Check& check, const GenericCheck& generic);

// The part of a script that a compiling backend writes.
struct BackendLines {
  std::string_view compiling;
  std::string_view running;            // They leave `outputs` and `grads`.
  const Graph* otherValues = nullptr;  // The same nodes, to run on after the first values.
};

// The inputs, then those lines, and then the check.
std::string emitPythonAround(const Graph& graph, const Check& check, const BackendLines& lines);
std::string emitNumpyAround(const Graph& graph, const Check& check, const BackendLines& lines);
std::string emitCpp(const Graph& graph, const Check& check);

}  // namespace opdrift
