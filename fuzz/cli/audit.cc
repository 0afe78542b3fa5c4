// opdrift audit.

#include <iomanip>
#include <iostream>

#include "core/generate/builder.h"
#include "core/generate/generic/sample.h"
#include "core/ir/print.h"
#include "core/ops/generic/operators.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {
namespace {

constexpr double kLeastShare = 0.95;

struct Tally {
  Index reported = 0;
  Index known = 0;
  Index faulty = 0;   // The known fault is there with nothing corrupted, so it hides no other.
  Index excused = 0;  // Every wrong element was.
  std::map<std::string, Index> issues;
  std::string example;  // A program whose fault was taken for a known issue.

  bool hidesTooMuch() const {
    return static_cast<double>(reported) < kLeastShare * static_cast<double>(reported + known);
  }
};

// Whether the call has the tensor that is to be spoilt, with an element in it.
bool hasPart(const Graph& graph, TensorRole part) {
  const ValueId node = graph.lastNode();
  const ValueId owner = part == TensorRole::result ? node : graph.operandIds(node)[0];
  return graph[owner].type.elements() > 0 &&
         (part == TensorRole::result || graph.reachedByBackward()[owner]);
}

// Runs the programs as they are, and with one tensor made wrong.
struct Sandboxes {
  Sandbox& stock;
  Sandbox corrupting;
};

void count(const Graph& graph, Sandboxes& sandboxes, TensorRole part, Tally& tally) {
  const CheckOptions once{.narrows = false, .trains = false};
  const Verdict verdict = sandboxes.corrupting.check(graph, once);
  const auto corrupted = std::ranges::find_if(verdict.findings, [&](const Finding& finding) {
    return finding.worst && finding.part == part &&
           (finding.operand == 0 || graph[finding.node].isGeneric());
  });
  if (corrupted == verdict.findings.end()) {
    // A real fault may have left nothing to spoil.
    if (verdict.findings.empty() && verdict.skipped.empty() && verdict.unsupported.empty())
      ++tally.excused;
  } else if (corrupted->known.empty()) {
    ++tally.reported;
  } else if (std::ranges::count(sandboxes.stock.check(graph, once).findings, corrupted->known,
                                &Finding::known) > 0) {
    ++tally.faulty;
  } else {
    ++tally.known;
    ++tally.issues[corrupted->known];
    tally.example = print(graph.program());
  }
}

Tally auditPart(Sandboxes& sandboxes, const OpDef& op, const GeneratorConfig& generator,
                const AuditSettings& settings) {
  const TensorRole part = *sandboxes.corrupting.options().corrupted;
  Tally tally;
  Rng rng(mix(settings.seed) ^ hashOf(op.name));
  for (Index drawn = 0, ran = 0; ran < settings.programs && drawn < 8 * settings.programs;
       ++drawn) {
    const std::optional<Graph> graph = op.generic != nullptr
                                           ? generateGenericCall(*op.generic, generator, rng)
                                           : generateCall(op, generator, rng);
    if (!graph || !hasPart(*graph, part)) continue;
    count(*graph, sandboxes, part, tally);
    ++ran;
  }
  return tally;
}

// A generic call is audited only for a name that stands for nothing else. Its derivatives are
// results.
std::vector<const OpDef*> operatorsToAudit(const GeneratorConfig& generator, TensorRole part) {
  std::vector<const OpDef*> chosen;
  for (const OpDef& op : allOperators()) {
    const auto names = [&](const std::string& name) { return answersTo(op, name); };
    if (std::ranges::any_of(generator.operatorNames(), names)) chosen.push_back(&op);
  }
  for (const GenericOperator* op : generator.namedGenericOperators()) {
    if (part == TensorRole::result && !op->constraints.has(Trait::unwritten))
      chosen.push_back(&op->definition);
  }
  return chosen;
}

void printRow(const auto& name, const auto&... cells) {
  std::cout << std::left << std::setw(34) << name << std::right;
  ((std::cout << std::setw(10) << cells), ...);
  std::cout << '\n' << std::flush;
}

void printTally(std::string_view op, std::string_view part, const Tally& tally) {
  printRow(op, part, tally.reported, tally.known,
           percent(tally.reported, tally.reported + tally.known), tally.faulty, tally.excused);
  if (!tally.hidesTooMuch()) return;
  for (const auto& [id, count] : tally.issues)
    std::cout << "  " << printable(id) << " took " << count << '\n';
}

}  // namespace

int audit(const AuditSettings& settings, Options options) {
  require(options.pythons.empty() && options.backends.size() <= 1,
          "audit takes one backend of the linked LibTorch");
  if (options.backends.empty()) {
    options.backends = {"cpu"};
    options.generator.leaveOutCudaOperators();
  }
  int status = kNothingNew;
  nlohmann::json rows = nlohmann::json::array();
  if (!settings.asJson)
    printRow("operator", "part", "reported", "known", "share", "faulty", "excused");
  Sandbox stock(options);
  for (const TensorRole part : {TensorRole::result, TensorRole::operandGradient}) {
    options.corrupted = part;
    Sandboxes sandboxes{stock, Sandbox(options)};
    const std::string_view partName = part == TensorRole::result ? "result" : "gradient";
    for (const OpDef* each : operatorsToAudit(options.generator, part)) {
      const OpDef& op = *each;
      const Tally tally = auditPart(sandboxes, op, options.generator, settings);
      const Index judged = tally.reported + tally.known;
      if (judged + tally.excused == 0 && part != TensorRole::result) continue;
      if (judged == 0) status = worseStatus(status, kUnchecked);
      if (tally.hidesTooMuch()) status = worseStatus(status, kFoundSomething);
      rows.push_back({{"op", op.name},
                      {"part", partName},
                      {"reported", tally.reported},
                      {"known", tally.issues},
                      {"faulty", tally.faulty},
                      {"excused", tally.excused},
                      {"example", tally.example}});
      if (!settings.asJson) printTally(op.name, partName, tally);
    }
  }
  if (settings.asJson) std::cout << formatJson(rows);
  if (status == kUnchecked) logWarning("for some operators nothing could be judged");
  if (status == kFoundSomething) logWarning("known issues hide over 5% of some operators' faults");
  return status;
}

}  // namespace opdrift
