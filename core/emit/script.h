// A program as a script that fails while a fault exists, and succeeds once it is fixed.
#pragma once

#include "core/emit/target.h"
#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

// What a script checks after it has run the program.
struct Check {
  enum class Target : std::uint8_t { none, result, indices, operandGradient, gradient };

  Target target = Target::none;
  ValueId node = -1;
  int operand = 0;

  // With no values, the target's shape and dtype are checked.
  Values expected;
  double tolerance = 0;
  std::optional<Shape> position;  // Of the one element that `expected` holds, if it is not all.
  std::optional<Shape> equalInputElement;  // Of an element that must equal that one, instead.
  bool mayBeNonFinite = false;
  bool watchesOperand = false;  // That it is unchanged, in place of a target.

  bool onCuda = false;
  bool avoidsCudnn = false;  // And fused attention, as the emulator has neither.
  bool mayHang = false;
  bool mayOverrun = false;
  bool needsMemcheck = false;
  bool needsGuardPages = false;
  bool needsOneThread = false;
  bool mayBeUnwritten = false;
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

// The stages that tell whose fault a wrong value is. They are not judged themselves.
inline constexpr std::string_view kEagerStage = "eager";
inline constexpr std::string_view kEvaluatorStage = "evaluator";
inline constexpr std::string_view kExporterStage = "exporter";
inline constexpr std::string_view kRuntimeStage = "runtime";

// A few lines of a script. A worker runs them one section at a time, and repro.py has them all.
struct Section {
  enum class Errors : std::uint8_t {
    reported,
    internalOnly,  // The framework may refuse a program, but not trip over it.
    unsupported,
    ignored,
    leak,
  };
  // A Python expression for one tensor of the trace.
  struct Reading {
    std::string expression;
    Check::Target target;
    ValueId node;
    int operand = 0;
  };

  std::string stage;
  Errors errors = Errors::reported;
  bool compiles = false;  // It may take long.
  bool isKept = false;    // Other values in the same nodes need not run it again.
  ValueId node = -1;
  Phase phase = Phase::forward;
  std::string code;
  std::vector<Reading> readings;
};

// Why the framework cannot be given this program. Empty if it can.
std::string obstacleTo(const Graph& graph, const Target& target);
// With `withWitness`, an exported model is also run by ONNX's own evaluator, which is slow.
std::vector<Section> emitSections(const Graph& graph, const Target& target, bool withWitness);
// The sections that `stage` needs, and then the check.
std::string emitPython(const Graph& graph, const Check& check, const Target& target,
                       std::string_view stage);

std::string emitPython(const Graph& graph, const Check& check);
std::string emitCpp(const Graph& graph, const Check& check);

}  // namespace opdrift
