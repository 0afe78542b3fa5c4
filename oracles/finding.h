// One fault seen in one program.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/ir/trace.h"
#include "oracles/ending.h"

namespace opdrift {

enum class FindingKind : std::uint8_t {
  crash,
  hang,
  error,
  output,
  loss,
  gradient,
  leak,
  race,
  tangent
};
inline constexpr std::array<std::string_view, 9> kKindNames{
    "crash", "hang", "error", "output", "loss", "gradient", "leak", "race", "tangent"};
inline std::string_view nameOf(FindingKind kind) {
  return kKindNames[static_cast<std::size_t>(kind)];
}
std::optional<FindingKind> findKind(std::string_view name);

// What says that a tensor is wrong. Only a generic call has other witnesses than the reference.
enum class Against : std::uint8_t { reference, plain, float64, definition, differences };
inline constexpr std::array<std::string_view, 5> kAgainstNames{"reference", "plain", "float64",
                                                               "definition", "differences"};
inline constexpr std::string_view kSecondDetail = "second";

struct Sample {
  Index index = 0;
  double actual = 0;
  double reference = 0;
  double bound = 0;
  double distance = 0;  // NaN if it is not comparable.
  bool mayBeNonFinite = false;
};

// What a report needs of the wrong tensor.
struct Evidence {
  Shape shape;
  // Every element of a small tensor. Of a large one, the worst and a few more that are wrong.
  std::vector<Sample> samples;
  // The distances in rows along the last axis. Of a large tensor, the largest in each block.
  std::vector<Values> heatMap;
  // A right element with the worst one's inputs, where their result is a matter of convention.
  std::optional<Index> equalInputElement;
};

struct WorstElement {
  Shape position;
  std::vector<std::pair<std::string, double>> values;  // By backend.
  double reference = 0;
  double bound = 0;
  double distance = 0;
  Index wrong = 0;
  Index elements = 0;
  Evidence evidence;

  // These are for matching known issues, and are not stored.
  std::vector<Sample> allWrong;
  std::optional<bool> keepsSum;  // The elements add up to what they should.
  std::optional<double> scale;   // The largest finite size in the reference.
};

// Plain Chebyshev distances between two whole runs. Absent where the program has no such tensor.
struct EndToEnd {
  std::string between;
  std::optional<double> output;
  std::optional<double> loss;
  std::optional<double> gradient;
};

// Of a run in which CUDA was emulated.
struct EmulationNotes {
  int multiprocessors = 0;
  bool wasContained = false;  // The emulator ended the run, and the process went on.
  bool isStrayAccess = false;
  bool readsUnwritten = false;
  // Both are sentences. The doubts say why the emulation, and not PyTorch, may be at fault.
  std::vector<std::string> notes;
  std::vector<std::string> uncertainties;
};

struct Finding {
  FindingKind kind = FindingKind::output;
  std::string op;
  std::string backend;
  std::string detail;
  ValueId node = -1;
  TensorRole part = TensorRole::result;
  int operand = 0;                     // Or which of the later results.
  std::vector<std::string> alsoWrong;  // Backends that share the fault.
  std::vector<std::string> right;      // Backends that got this part right.
  std::string message;
  std::optional<WorstElement> worst;
  std::optional<EndToEnd> endToEnd;
  std::string known;                 // The id of the known issue, if it is one.
  std::vector<std::string> kernels;  // That the node launched on the GPU in this pass.
  std::optional<EmulationNotes> emulation;
  bool wasIsolated = false;  // It came from a process of its own. Not stored.
  Ending ending;
  Against against = Against::reference;
  bool isRightNearby = false;  // A derivative that is right once its operands move a little.

  std::string signature() const;
  // Whether only the emulated GPU has shown it.
  bool isEmulated() const { return emulation && backend == "cuda"; }
  bool mayBeOfEmulation() const { return isEmulated() && !emulation->uncertainties.empty(); }
  bool isCrashOrHang() const { return kind == FindingKind::crash || kind == FindingKind::hang; }
  // Whether it ends the process that meets it.
  bool isFatal() const {
    return isCrashOrHang() && !wasIsolated && !(isEmulated() && emulation->wasContained);
  }
  // Whether it is about how the run went, and not about a tensor.
  bool endsRun() const {
    return isCrashOrHang() || kind == FindingKind::error || kind == FindingKind::leak;
  }
  // Its own backend's value of the worst element.
  double actual() const;
  bool isInBackward() const {
    return part == TensorRole::operandGradient || part == TensorRole::totalGradient;
  }
};

// Whatever the operator. A backend that fuses nodes attributes a fault to whichever comes last.
bool hasSameSymptom(const Finding& a, const Finding& b);

// Keeps the order among the new findings, and among the known ones.
void putNewFirst(std::vector<Finding>& findings);

// JSON has no NaN or infinity, so those are written as strings.
nlohmann::json realToJson(double value);
double realFromJson(const nlohmann::json& json);

// Indented, and with any invalid UTF-8 replaced.
std::string formatJson(const nlohmann::json& json);

nlohmann::json toJson(const Finding& finding);
Finding findingFromJson(const nlohmann::json& json);

}  // namespace opdrift
