#include "oracles/hazards.h"

#include <algorithm>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/cuda/source_lines.h"
#include "oracles/per_node.h"

namespace opdrift {
namespace {

using Event = Emulation::Event;

Pass passOf(const Finding& finding) { return {finding.node, finding.isInBackward()}; }

// Forward may have spoilt what it saved for backward.
bool leadsTo(Pass pass, const Finding& finding) {
  return pass.node == finding.node && (!pass.isBackward || finding.isInBackward());
}

const Event* findEvent(const Trace& trace, Event::Kind kind, const Finding& finding) {
  const std::vector<Event>& events = trace.emulation->events;
  const auto found = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
    return event.kind == kind && leadsTo(event.pass, finding);
  });
  return found != events.rend() ? &*found : nullptr;
}

// How far the finding's worst element has moved in another run.
double shiftIn(const Trace& trace, const Finding& finding) {
  const HostTensor* tensor = tensorOf(trace, finding.node, finding.part, finding.operand);
  if (!finding.worst || tensor == nullptr || tensor->type.shape != finding.worst->evidence.shape)
    return 0;
  const double there = tensor->values[flatIndex(finding.worst->position, tensor->type.shape)];
  if (sameValue(there, finding.actual()) || there == finding.actual()) return 0;
  return std::isfinite(there - finding.actual()) ? std::abs(there - finding.actual()) : HUGE_VAL;
}

bool movesIn(const Trace& trace, const Finding& finding) {
  if (!finding.worst) return false;
  // A wrong value has rounding errors of its own, which the right one's bound does not cover.
  const double error = std::abs(finding.actual() - finding.worst->reference);
  return shiftIn(trace, finding) >
         std::max(finding.worst->bound, std::isfinite(error) ? error / 16 : 0);
}

Finding* findSame(std::vector<Finding>& findings, const Finding& wanted) {
  const auto found = std::ranges::find_if(findings, [&](const Finding& each) {
    return each.node == wanted.node && each.part == wanted.part && each.operand == wanted.operand &&
           each.endsRun() == wanted.endsRun();
  });
  return found != findings.end() ? &*found : nullptr;
}

void adopt(std::vector<Finding>& findings, Finding finding) {
  if (findSame(findings, finding) == nullptr) findings.push_back(std::move(finding));
}

// A thread that runs ahead of a missing barrier may read poison under every schedule.
bool readsAheadOfAWrite(const Trace& trace, const Finding& finding) {
  const Event* race = findEvent(trace, Event::Kind::race, finding);
  const Event* read = findEvent(trace, Event::Kind::unwrittenRead, finding);
  return finding.worst && std::isnan(finding.actual()) && race != nullptr && read != nullptr &&
         race->inSharedMemory == read->inSharedMemory;
}

void judgeSchedules(const Trace& trace, Pass pass, const Rerun& rerun,
                    std::vector<Finding>& findings) {
  std::array others{rerun(Variation::reversed, pass), rerun(Variation::interleaved, pass)};
  for (JudgedRun& other : others) {
    for (Finding& finding : other.findings) {
      if (leadsTo(pass, finding)) adopt(findings, std::move(finding));
    }
  }
  for (Finding& finding : findings) {
    const auto movesInRun = [&](const JudgedRun& other) { return movesIn(other.trace, finding); };
    if (leadsTo(pass, finding) &&
        (movesIn(trace, finding) || std::ranges::any_of(others, movesInRun) ||
         readsAheadOfAWrite(trace, finding)))
      finding.kind = FindingKind::race;
  }
}

std::string describeAccess(const Event& event) {
  const std::string place = cuda::describeCode(event.code);
  return strCat(event.site.kernel != nullptr ? strCat(" in ", event.site.kernel) : "",
                place.empty() ? "" : ", at ", place, '.');
}

std::string_view memoryOf(const Event& event) { return event.inSharedMemory ? "shared" : "global"; }

void noteRace(const Trace& trace, Finding& finding) {
  const Event* race = findEvent(trace, Event::Kind::race, finding);
  finding.emulation->notes.push_back(
      race != nullptr ? strCat("Two threads access the same ", memoryOf(*race),
                               " memory with no barrier between them. The second does so",
                               describeAccess(*race))
                      : "The result depends on the order in which blocks, warps or lanes run.");
}

void noteUnwritten(const Trace& trace, const Rerun& rerun, Finding& finding) {
  if (!movesIn(rerun(Variation::zeroFilled, {}).trace, finding)) return;
  const Event* read = findEvent(trace, Event::Kind::unwrittenRead, finding);
  finding.emulation->readsUnwritten = true;
  finding.emulation->notes.push_back(
      read != nullptr
          ? strCat("The result depends on ", memoryOf(*read),
                   " memory that nothing wrote, which is read", describeAccess(*read))
          : "The element is never written, or comes from a lane that took no part in a shuffle.");
}

// Rounding every step up, and then down, moves a result at least as far as other last bits of a
// function would, or a multiplication that is fused on one side only.
bool hingesOnRounding(const Rerun& rerun, const Finding& finding) {
  const double error = std::abs(finding.actual() - finding.worst->reference);
  return std::ranges::any_of(
      std::array{Variation::roundedUp, Variation::roundedDown}, [&](Variation rounding) {
        JudgedRun run = rerun(rounding, passOf(finding));
        const double shift = shiftIn(run.trace, finding);
        return findSame(run.findings, finding) == nullptr || shift >= error / 2;
      });
}

void doubtStandIns(const Graph& graph, const Trace& trace, Finding& finding) {
  std::vector<std::string>& uncertainties = finding.emulation->uncertainties;
  const Event::Kind culprit = finding.worst ? Event::Kind::launch : Event::Kind::fault;
  const auto& events = trace.emulation->events;
  const auto standIn = std::ranges::find_if(events, [&](const Event& event) {
    return event.kind == culprit && event.site.isStandIn && leadsTo(event.pass, finding);
  });
  if (standIn != events.end())
    uncertainties.push_back(strCat("opdrift's stand-in for ", standIn->site.kernel, " took part."));
  if (finding.node < 0 || graph[finding.node].op == nullptr || !finding.worst) return;
  if (graph[finding.node].boundOp->seed())
    uncertainties.emplace_back("opdrift's stand-in for cuRAND drew the random numbers.");
  const std::vector<std::string_view> jitted =
      split(cuda::loadEmulator().manifest().jittedOperators, ' ');
  if (std::ranges::count(jitted, finding.op) > 0)
    uncertainties.emplace_back(
        "A GPU compiles this operator from a string, and the emulator runs the code beside it.");
}

}  // namespace

void HazardOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  const Trace& trace = trial.run().trace;
  const Rerun& rerun = trial.rerun;
  if (!trace.emulation || !rerun) return;
  std::vector<Pass> suspects;
  const auto suspect = [&](Pass pass) {
    if (std::ranges::count(suspects, pass) == 0) suspects.push_back(pass);
  };
  bool readsUnwritten = false;
  for (const Event& event : trace.emulation->events) {
    if (event.kind == Event::Kind::race) suspect(event.pass);
    readsUnwritten = readsUnwritten || event.kind == Event::Kind::unwrittenRead;
  }
  // Atomics race with nothing, and may still depend on their order.
  for (const Finding& finding : findings) {
    if (finding.worst) suspect(passOf(finding));
  }
  for (const Pass pass : suspects) judgeSchedules(trace, pass, rerun, findings);
  if (!readsUnwritten) return;
  // A maximum or a comparison may pass over NaN.
  for (Finding& finding : rerun(Variation::largeFilled, {}).findings) {
    if (findEvent(trace, Event::Kind::unwrittenRead, finding) != nullptr)
      adopt(findings, std::move(finding));
  }
}

void examineEmulated(const Graph& graph, const Rerun& rerun, Finding& finding) {
  EmulationNotes& emulation = *finding.emulation;
  JudgedRun plain = rerun(Variation::none, {});
  if (const Event* fault = findEvent(plain.trace, Event::Kind::fault, finding);
      fault != nullptr && finding.endsRun())
    emulation.notes.push_back("It happens" + describeAccess(*fault));
  if (finding.kind == FindingKind::race) {
    noteRace(plain.trace, finding);
  } else if (finding.worst) {
    noteUnwritten(plain.trace, rerun, finding);
  }
  doubtStandIns(graph, plain.trace, finding);
  // What follows compares with the plain run, so it must show there.
  if (finding.kind == FindingKind::race || findSame(plain.findings, finding) == nullptr) return;
  if (finding.worst && !emulation.readsUnwritten && hingesOnRounding(rerun, finding))
    emulation.uncertainties.emplace_back(
        "It changes with the last bits of the arithmetic, which are not a GPU's.");
  if (JudgedRun large = rerun(Variation::fullSize, {});
      findSame(large.findings, finding) == nullptr) {
    emulation.notes.push_back(strCat("It shows with ", emulation.multiprocessors,
                                     " multiprocessors and not with ", Emulation::kFullSize,
                                     ", so a large GPU may need a larger input."));
  }
}

std::vector<std::string> kernelsOf(const Finding& finding, const Emulation& emulation) {
  std::vector<std::string> kernels;
  for (const Event& event : emulation.events) {
    if (event.kind != Event::Kind::launch || event.pass != passOf(finding)) continue;
    std::string kernel = cuda::describeLaunch(event.site);
    if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace opdrift
