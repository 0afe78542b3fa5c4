// LibTorch's known faults, which a run has to get past. docs/known-issues.md has the file format.
#pragma once

#include <unordered_map>

#include "oracles/known/condition.h"

namespace opdrift {

// A release, as its numbers.
using Version = std::vector<Index>;

// What becomes of a program that meets an entry's condition.
enum class Handling : std::uint8_t {
  run,
  isolate,  // It runs in a process of its own, which a crash may end.
  avoid,
};

struct KnownIssue {
  std::string id;
  std::string op;
  std::vector<FindingKind> kinds;
  std::vector<std::string> backends;
  Version firstRelease;
  Version lastRelease;
  Condition when;
  Condition symptom;
  Handling handling = Handling::run;
  std::string cause;
  std::string program;  // Its witness.
  std::string upstream;
  std::vector<std::string> kernels;  // The vector instructions that LibTorch must be using.
  std::uint64_t fingerprint = 0;     // Of the entry, which may name several operators.
  // The linked LibTorch's CPU has the same kernels as this backend, and is far quicker to ask.
  bool followsCpu = false;
};

std::string_view builtInKnownIssues();
std::string_view builtInCudaIssues();
std::string_view builtInGenericIssues();
// Faults on the CPU of older and newer releases than the default one.
std::string_view builtInOtherReleasesIssues();
std::string_view builtInPythonIssues();
// One issue for each operator of each entry. Throws BadInput, naming the entry.
std::vector<KnownIssue> parseKnownIssues(std::string_view content);
// The same for a file of ours about generic calls, less what this LibTorch has no schema for.
std::vector<KnownIssue> parseIssuesAtHand(std::string_view content);

class KnownIssues {
 public:
  // Whether an issue's witness still fails on this backend.
  using StillShows = std::function<bool(const KnownIssue&, std::string_view backend)>;

  KnownIssues() = default;
  // Keeps the issues of this LibTorch release.
  KnownIssues(std::vector<KnownIssue> issues, std::string_view release) {
    add(std::move(issues), release);
  }
  void add(std::vector<KnownIssue> issues, std::string_view release);
  // Without this, every issue is active.
  void activateBy(StillShows stillShows) { stillShows_ = std::move(stillShows); }

  const std::vector<KnownIssue>& all() const { return issues_; }
  std::span<const KnownIssue> issuesOf(std::string_view op) const;
  const KnownIssue* find(std::string_view id, std::string_view backend) const;
  bool isActive(const KnownIssue& issue, std::string_view backend) const;

  // A known crash or hang that this graph may run into. One to avoid comes first.
  const KnownIssue* riskIn(const Graph& graph, std::string_view backend) const;

  // Names the issue in the finding, if active ones explain all of it. If they explain only some of
  // its elements, it is left with the others. `trace` is null after a crash.
  void match(Finding& finding, const Graph& graph, const Trace* trace,
             const std::function<bool()>& isRightIfContiguous = {}) const;

 private:
  // The positions of its crashes and hangs. Every node of every program asks for these.
  const Indices& risksOf(const OpDef& op) const;

  std::vector<KnownIssue> issues_;
  mutable std::unordered_map<const OpDef*, Indices> risksOf_;
  StillShows stillShows_;
};

// A build may add to the number, as in 2.1.0.post103 or 2.14.1+cpu.
std::string_view releaseIn(std::string_view version);
// "2.14.1" as {2, 14, 1}.
Version parseRelease(std::string_view text);

}  // namespace opdrift
