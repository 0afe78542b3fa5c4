#include "fuzz/report/check.h"

#include <algorithm>

namespace opdrift {
namespace {

// To two digits, upwards.
double roundedUp(double bound) {
  if (bound < 1e-300 || bound > 1e300) return bound;
  const double exponent = std::floor(std::log10(bound)) - 1;
  return std::strtod(
      strCat(std::ceil(bound / std::pow(10, exponent)), 'e', static_cast<int>(exponent)).c_str(),
      nullptr);
}

// A value past the largest of its dtype is rightly infinite.
double expectedOf(const Sample& sample, DType dtype) {
  const double rounded = roundTo(dtype, sample.reference);
  return std::isinf(rounded) ? rounded : sample.reference;
}

// A tolerance that every sample's bound fits in, and that still fails the worst one.
std::optional<double> toleranceFor(const std::vector<Sample>& samples, const Sample& worst,
                                   DType dtype) {
  double widest = 0;
  for (const Sample& sample : samples) {
    if (std::isfinite(expectedOf(sample, dtype))) widest = std::max(widest, sample.bound);
  }
  const double error = std::abs(worst.actual - expectedOf(worst, dtype));
  for (const double tolerance : {roundedUp(widest), widest}) {
    if (!(error <= tolerance)) return tolerance;
  }
  return std::nullopt;
}

// The gaps in a layout hold what new memory does, and the script fills them itself.
bool hasDenseInputs(const Graph& graph) {
  return std::ranges::all_of(graph.program(), [](const Statement& statement) {
    const Input* tensor = statement.cotangent ? &*statement.cotangent : statement.input();
    return tensor == nullptr || tensor->contents.layout.slice.isDense();
  });
}

void expectValues(const WorstElement& worst, DType dtype, Check& check) {
  const Evidence& evidence = worst.evidence;
  const Index flat = flatIndex(worst.position, evidence.shape);
  const Sample& sample = *std::ranges::find(evidence.samples, flat, &Sample::index);
  const bool isWhole = std::ssize(evidence.samples) == worst.elements &&
                       !evidence.equalInputElement &&
                       std::ranges::none_of(evidence.samples, [](const Sample& s) {
                         return std::isnan(s.distance) || s.mayBeNonFinite;
                       });
  if (const auto tolerance =
          isWhole ? toleranceFor(evidence.samples, sample, dtype) : std::nullopt) {
    for (const Sample& each : evidence.samples) check.expected.push_back(expectedOf(each, dtype));
    check.tolerance = *tolerance;
    return;
  }
  check.position = worst.position;
  check.expected = {expectedOf(sample, dtype)};
  check.tolerance = toleranceFor({sample}, sample, dtype).value_or(0);
  check.mayBeNonFinite = sample.mayBeNonFinite && !evidence.equalInputElement;
  if (evidence.equalInputElement)
    check.equalInputElement = coordinatesOf(*evidence.equalInputElement, evidence.shape);
}

Check expectGeneric(const BugReport& record, Check check) {
  const WorstElement& worst = *record.finding.worst;
  const Sample sample{
      .actual = record.finding.actual(), .reference = worst.reference, .bound = worst.bound};
  check.position = worst.position;
  check.expected = {worst.reference};
  check.tolerance = toleranceFor({sample}, sample, DType::f64).value_or(0);
  check.mayBeUnwritten = record.isUnwritten;
  return check;
}

// oneDNN and BLAS choose their blocks and scratch memory by the number of threads.
bool hasThreadedKernel(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const OpDef* op = graph[id].op;
    if (op != nullptr && (op->family == "conv" || op->family == "linear")) return true;
  }
  return false;
}

}  // namespace

GenericCheck genericCheckFor(const BugReport& record, const Graph& graph) {
  const Finding& finding = record.finding;
  using Witness = GenericCheck::Witness;
  // In the order of Against. A crash may have come in any of the calls.
  constexpr std::array kWitnesses{Witness::plain, Witness::plain, Witness::float64,
                                  Witness::definition, Witness::differences};
  GenericCheck check{kWitnesses[static_cast<std::size_t>(finding.against)],
                     modesOf(graph.callOptionsOf(finding.node).check), record.compilingLines};
  if (finding.against != Against::differences) return check;
  // The fault may lie one order down, or in the reverse formula that a forward one is made of.
  if (finding.detail != kSecondDetail) check.modes.resize(1);
  if (finding.kind == FindingKind::gradient) check.modes.back() = Transform::reverse;
  return check;
}

Check checkFor(const BugReport& record, const Graph& graph) {
  const Finding& finding = record.finding;
  const bool isGuarded = record.script.needsGuardPages;
  Check check{
      .node = finding.node,
      .operand = finding.operand,
      .watchesOperand = record.overwrote(),
      .device = record.backend().device,
      .isOfBindings = !record.backend().isLinked,
      .imports = record.imports,
      .avoidsCudnn = finding.isEmulated(),
      .mayHang = finding.kind == FindingKind::hang,
      .mayOverrun = record.overran() && finding.backend != "cuda" && !isGuarded,
      .needsMemcheck = record.strayed() && finding.backend == "cuda",
      .needsGuardPages = isGuarded,
      .needsOneThread = finding.backend == "cpu" && (isGuarded || hasThreadedKernel(graph))};
  if (finding.endsRun()) return check;
  check.role = finding.part;
  if (!finding.worst) return check;
  if (record.isGeneric(graph)) return expectGeneric(record, check);
  const WorstElement& worst = *finding.worst;
  const ValueId owner = finding.part == TensorRole::operandGradient
                            ? graph.operandIds(finding.node)[finding.operand]
                            : finding.node;
  expectValues(worst,
               finding.part == TensorRole::laterResult
                   ? graph.laterResultType(owner, finding.operand).dtype
                   : graph[owner].type.dtype,
               check);
  check.mayBeUnwritten = finding.backend == "cpu"
                             ? record.isUnwritten && hasDenseInputs(graph)
                             : finding.isEmulated() && finding.emulation->readsUnwritten;
  return check;
}

}  // namespace opdrift
