#include "fuzz/triage/triager.h"

#include <algorithm>
#include <chrono>
#include <csignal>

#include "core/graph/generic_call.h"
#include "core/ir/edit.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "core/reduce/inner.h"
#include "core/reduce/variants.h"
#include "fuzz/campaign/skip_list.h"
#include "fuzz/triage/environment.h"
#include "oracles/crash.h"

namespace opdrift {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kAttempts = 10;
constexpr int kFlakyAttempts = 4;
constexpr std::chrono::seconds kLongestReduction(120);
// Such a program is drawn small, and each run of it takes up to a second.
constexpr std::chrono::seconds kLongestTiledReduction(2);
// An error that has shrunk to the edge of its bound would convince nobody.
constexpr double kConvincingDistance = 8;

// The reducer tries other dtypes and inner operators, whatever the run was about.
Options unrestricted(Options options) {
  options.generator.check();
  options.generator = {};
  return options;
}

// A stray access shrinks into a division by an empty size, which is another fault.
bool trapsOnDivision(const Finding& finding) { return finding.ending.isSignal(SIGFPE); }

bool isSameFinding(const Finding& finding, const Finding& wanted) {
  return finding.known == wanted.known && trapsOnDivision(finding) == trapsOnDivision(wanted) &&
         (!isLinkedBackend(wanted.backend) ? hasSameSymptom(finding, wanted)
                                           : finding.signature() == wanted.signature());
}

double distanceOf(const Finding& finding) {
  return finding.worst ? finding.worst->distance : HUGE_VAL;
}

}  // namespace

Triager::Triager(const Options& options, std::function<bool()> whileBusy)
    : sandbox_(unrestricted(options)),
      whileBusy_(whileBusy ? std::move(whileBusy) : [] { return false; }),
      hangSeconds_(options.hangSeconds) {
  sandbox_.whileWaiting([this] { whileBusy_(); });
}

// Each step that keeps a hang waits this long, so the full wait is saved for the result.
double Triager::waitFor(const Finding& wanted) const {
  if (wanted.kind != FindingKind::hang) return hangSeconds_;
  return std::min(hangSeconds_, wanted.backend == "cuda" ? 2.0 : 0.3);
}

Verdict Triager::checkWhole(const Graph& graph, double hangSeconds, bool exits) {
  return sandbox_.check(graph, {hangSeconds, false, exits, needsOtherValues_});
}

std::optional<Finding> Triager::sight(const Graph& graph) {
  Verdict verdict = sandbox_.check(graph, {.narrows = false});
  if (verdict.findings.empty() || verdict.step) return std::nullopt;
  return std::move(verdict.findings.front());
}

std::optional<Finding> Triager::firstFinding(const Graph& graph, double hangSeconds, bool exits) {
  Verdict verdict = checkWhole(graph, hangSeconds, exits);
  gaps_ = gapsInProgram(graph, verdict, sandbox_.statistics(), sandbox_.backends());
  if (verdict.findings.empty()) return std::nullopt;
  return std::move(verdict.findings.front());
}

std::optional<Finding> Triager::sameFinding(const Graph& graph, const Finding& wanted,
                                            double hangSeconds) {
  // Another fault of the same program may come first.
  for (Finding& finding : checkWhole(graph, hangSeconds, wanted.detail == kExitStage).findings) {
    if (isSameFinding(finding, wanted)) return std::move(finding);
  }
  return std::nullopt;
}

bool Triager::stillShows(const BugReport& record) {
  const Verdict verdict = sandbox_.check(
      record.graph(), {waitFor(record.finding), false, false, !record.otherValues.empty()});
  return std::ranges::count(verdict.findings, record.finding.kind, &Finding::kind) > 0;
}

Triager::Recheck Triager::recheck(const BugReport& record) {
  const Finding& wanted = record.finding;
  if (std::ranges::count(sandbox_.backends(), wanted.backend) == 0)
    return {{}, {strCat("the backend ", wanted.backend, " is not in this run")}};
  Recheck outcome;
  if (record.reproduced == 0) outcome.gaps = {"it showed only once, and never again"};
  needsOtherValues_ = !record.otherValues.empty();
  std::vector<std::string> programs{record.program};
  for (const Variant& variant : record.variants) programs.push_back(variant.program);
  for (const std::string& program : programs) {
    const Graph graph(parseAnySize(program));
    for (int left = record.reproduced == record.attempts ? 1 : 4 * kAttempts; left > 0; --left) {
      const Verdict verdict = checkWhole(graph, hangSeconds_, wanted.detail == kExitStage);
      for (const Finding& finding : verdict.findings) {
        const bool isThere = finding.backend == wanted.backend ||
                             std::ranges::count(finding.alsoWrong, wanted.backend) > 0;
        if (isThere && finding.kind == wanted.kind) return {finding};
        if (isThere) outcome.gaps = {"its program now gives " + finding.signature()};
      }
      if (outcome.gaps.empty() && program == record.program)
        outcome.gaps = gapsInProgram(graph, verdict, sandbox_.statistics(), {wanted.backend});
    }
  }
  return outcome;
}

bool Triager::dependsOnNewMemory(const BugReport& record) const {
  const Finding& finding = record.finding;
  if (finding.backend != "cpu" || !finding.worst || record.reproduced < record.attempts)
    return false;
  Options options = sandbox_.options().isolatedOn("cpu");
  options.newMemory = 0x3c;
  const Verdict verdict = Sandbox(options).check(record.graph(), {.narrows = false});
  return std::ranges::none_of(verdict.findings, [&](const Finding& other) {
    return other.worst && other.worst->position == finding.worst->position &&
           sameValue(other.actual(), finding.actual());
  });
}

// Under --known=off, the report still warns against filing a duplicate.
void Triager::nameKnownCause(BugReport& record) const {
  const auto takeFrom = [&](const Sandbox& sandbox, const Finding& finding) {
    if (const KnownIssue* issue = sandbox.known().find(finding.known, finding.backend)) {
      record.knownCause = issue->cause;
      record.upstream = issue->upstream;
    }
  };
  takeFrom(sandbox_, record.finding);
  if (record.isKnown() || sandbox_.options().usesBuiltInIssues) return;
  Options options = sandbox_.options().isolatedOn(record.finding.backend);
  options.usesBuiltInIssues = true;
  Sandbox listed(options);
  for (const Finding& finding :
       listed.check(record.graph(), {waitFor(record.finding), false}).findings) {
    if (finding.kind == record.finding.kind) takeFrom(listed, finding);
  }
}

void Triager::measureReproduction(const Graph& graph, BugReport& record) {
  sandbox_.restart();
  const bool isSlow = record.finding.kind == FindingKind::hang || hasTiledOperand(graph);
  record.attempts = isSlow ? 2 : kAttempts;
  record.reproduced = 0;
  for (int attempt = 0; attempt < record.attempts; ++attempt) {
    const auto again = sameFinding(graph, record.finding, waitFor(record.finding));
    if (again && record.reproduced++ == 0) record.finding = *again;
  }
}

// A process that dies cannot ask whether an operator inside the node would have killed it too.
void Triager::moveInside(Candidate& specimen, Finding& finding) {
  for (Graph& inner : innerPrograms(specimen.graph, specimen.culprit)) {
    if (inner[inner.size() - 1].op->name == finding.op) continue;
    const std::optional<Finding> inside = firstFinding(inner, waitFor(finding));
    if (!inside || inside->kind != finding.kind || inside->node != inner.size() - 1 ||
        !inside->known.empty())
      continue;
    finding = *inside;
    specimen = {std::move(inner), inside->node};
    return;
  }
}

// An inner call's fault may itself lie in a call inside that one, as a product's gradient does.
void Triager::noteInnerFindings(const Graph& graph, ValueId culprit, BugReport& record) {
  for (const Graph& inner : innerPrograms(graph, culprit)) {
    const std::optional<Finding> inside = firstFinding(inner, waitFor(record.finding));
    if (!inside || keyOf(*inside) == keyOf(record.finding) ||
        std::ranges::count(record.innerKeys, keyOf(*inside)) > 0)
      continue;
    record.innerKeys.push_back(keyOf(*inside));
    noteInnerFindings(inner, inside->node, record);
  }
}

void Triager::shrink(const Graph& graph, BugReport& record) {
  Finding wanted = record.finding;
  const bool hangs = wanted.kind == FindingKind::hang;
  const int attempts = record.reproduced == record.attempts ? 1 : kFlakyAttempts;
  Candidate specimen{graph, wanted.node};
  const python::Installed* python = sandbox_.options().findPython(wanted.backend);
  if (wanted.isCrashOrHang() && python == nullptr) moveInside(specimen, wanted);
  double leastDistance = std::min(distanceOf(wanted), kConvincingDistance);
  const Predicate holds = [&](const Graph& candidate) -> std::optional<ValueId> {
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const auto finding = sameFinding(candidate, wanted, waitFor(wanted));
      if (finding && distanceOf(*finding) >= leastDistance) return finding->node;
    }
    return std::nullopt;
  };
  const Clock::time_point start = Clock::now();
  bool stopped = false;
  specimen = reduce(std::move(specimen), holds, [&] {
    return stopped = stopped || whileBusy_() ||
                     Clock::now() - start >
                         (hasTiledOperand(graph) ? kLongestTiledReduction : kLongestReduction);
  });
  leastDistance = 0;
  BugReport reduced = record;
  reduced.finding = wanted;
  reduced.program = print(specimen.graph.program());
  reduced.isMinimal = !stopped;
  const auto isRun = [&](const Graph& other) {
    const bool isGeneric = hasGenericCall(other.program());
    if (python == nullptr && !isGeneric) return true;
    // A generic call's oracles stop at the first finding, which may hide the wanted one.
    const Verdict verdict = sandbox_.check(other, {waitFor(wanted), false});
    return verdict.unsupported.empty() && (!isGeneric || verdict.findings.empty());
  };
  if (!stopped)
    reduced.trigger =
        learnTrigger(specimen, holds, python == nullptr || !python->info().compilesSlowly, isRun);
  reduced.reductionSeconds = std::chrono::duration<double>(Clock::now() - start).count();
  measureReproduction(specimen.graph, reduced);
  if (reduced.reproduced == 0 ||
      (hangs && !stopped && !sameFinding(specimen.graph, wanted, hangSeconds_)))
    return;
  if (python == nullptr) noteInnerFindings(specimen.graph, specimen.culprit, reduced);
  record = std::move(reduced);
}

Graph Triager::culpableStep(const Graph& graph, bool isFirst) {
  if (graph.training() == nullptr && sandbox_.options().pythons.empty()) return graph;
  std::optional<Graph> step =
      isFirst ? std::nullopt : sandbox_.check(graph, {.triesOtherValues = true}).step;
  return step ? std::move(*step) : untrained(graph);
}

void Triager::preferValidCall(Graph& graph, Finding& finding) {
  Program program = graph.program();
  Node& node = *program[finding.node].node();
  node.callOptions = {.threads = node.callOptions.threads};
  if (Input* self = program[node.operands[0]].input())
    self->requiresGrad = isFloat(self->type.dtype);
  program[finding.node].cotangent = plainInput(graph[finding.node].type);
  std::optional<Graph> valid = repaired(std::move(program));
  const std::optional<Finding> found = valid ? firstFinding(*valid, hangSeconds_) : std::nullopt;
  if (!found || found->kind != finding.kind || found->op != finding.op) return;
  graph = std::move(*valid);
  finding = *found;
}

bool Triager::reproduce(const Graph& graph, const std::optional<Finding>& seen, BugReport& record) {
  sandbox_.restart();
  record.program = print(graph.program());
  if (seen) {
    record.finding = *seen;
    measureReproduction(graph, record);
    if (record.reproduced > 0) return true;
  }
  // What a corrupt heap made of it in the worker may differ from what it is. And a worker that
  // died could not ask the known issues.
  const std::optional<Finding> found = firstFinding(graph, hangSeconds_, true);
  if (!found) return false;
  const bool isSameDeath =
      seen && seen->isCrashOrHang() && found->signature() == seen->signature() &&
      found->isInBackward() == seen->isInBackward() && found->ending == seen->ending;
  if (seen && !found->known.empty() && !isSameDeath) return false;
  record.finding = *found;
  measureReproduction(graph, record);
  return true;
}

void Triager::describeBackend(BugReport& record) {
  const python::Installed* python = sandbox_.options().findPython(record.finding.backend);
  record.environment = describeEnvironment(python);
  for (const python::Installed& each : sandbox_.options().pythons)
    record.pythons.push_back(each.info());
  if (python == nullptr) return;
  if (python->offers.needsCommand) record.command = python->spec.command;
  record.backendFile = python->spec.file;
  record.imports = python->spec.imports;
  if (python->info().exposesIntermediates) return;
  python::ReproducerLines lines =
      python::reproducerLines(*python, record.graph(), record.finding.detail);
  record.compilingLines = std::move(lines.compiling);
  record.runningLines = std::move(lines.running);
  if (!needsOtherValues_) return;
  if (const std::optional<Graph> other = checkWhole(record.graph(), hangSeconds_).step)
    record.otherValues = print(other->program());
}

std::optional<BugReport> Triager::investigate(const Graph& original,
                                              const std::optional<Finding>& sighted) {
  needsOtherValues_ = false;
  Graph graph = culpableStep(original, sighted.has_value());
  std::optional<Finding> seen = sighted;
  if (seen && seen->detail == kInvalidBackwardDetail) preferValidCall(graph, *seen);
  BugReport record{.original = print(original.program())};
  bool isFound = reproduce(graph, seen, record);
  const auto& pythons = sandbox_.options().pythons;
  if (!isFound &&
      std::ranges::any_of(pythons, [](const auto& each) { return each.info().rounds > 1; })) {
    needsOtherValues_ = true;
    isFound = reproduce(graph, seen, record);
  }
  if (!isFound && !seen) return std::nullopt;
  if (record.reproduced > 0) shrink(graph, record);
  // A worker that died could not say so.
  if (sandbox_.options().isEmulated() && !record.finding.emulation)
    record.finding.emulation.emplace();
  record.key = keyOf(record.finding);
  record.isUnwritten = dependsOnNewMemory(record);
  nameKnownCause(record);
  describeBackend(record);
  return record;
}

}  // namespace opdrift
