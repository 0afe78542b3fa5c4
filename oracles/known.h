// LibTorch's known faults, which a run has to get past. docs/known-issues.md has the file format.
#pragma once

#include "core/ir/trace.h"
#include "core/ops/graph.h"
#include "oracles/facts.h"
#include "oracles/finding.h"

namespace opdrift {

// What a node must be like. An empty list allows anything.
struct Condition {
  std::vector<DType> dtypes;
  std::vector<std::string> traits;
  Attributes attributes;
  bool backward = false;
  std::vector<Via> vias;
  std::vector<Invalid> invalid;  // Here an empty list allows only a valid call.
  std::vector<Fact> facts;
  std::string message;  // A part of the error's.
  // These two are known only once the node has run.
  std::vector<LayoutKind> layouts;
  bool atNan = false;
  std::vector<std::string> details;  // Of the signature, such as a backend's stage.
  std::vector<Via> laterVias;        // Some later node is called in one of these ways.
  std::vector<std::string> changed;  // Attributes that are not at their defaults.
  std::vector<std::string> huge;     // Attributes that hold a number past 2^24.
};

struct KnownIssue {
  std::string id;
  std::string op;
  std::vector<Kind> kinds;
  std::vector<std::string> backends;
  Shape firstRelease;
  Shape lastRelease;
  Condition when;
  bool avoid = false;
  std::string cause;
  std::string program;
  std::string upstream;
  std::vector<std::string> kernels;  // The vector instructions that LibTorch must be using.
};

std::string_view builtInKnownIssues();
std::string_view builtInCudaIssues();
// Faults on the CPU of the release that the emulator supports, which the default release has not.
std::string_view builtInOldIssues();
std::string_view builtInPythonIssues();
// Throws BadInput, naming the entry.
std::vector<KnownIssue> parseKnownIssues(std::string_view content);

class KnownIssues {
 public:
  KnownIssues() = default;
  // Keeps the issues of this LibTorch release.
  KnownIssues(std::vector<KnownIssue> issues, std::string_view release) {
    add(std::move(issues), release);
  }
  void add(std::vector<KnownIssue> issues, std::string_view release);

  const std::vector<KnownIssue>& all() const { return issues_; }
  const KnownIssue* find(std::string_view id) const;

  // A known crash that this graph would run into.
  const KnownIssue* toAvoid(const Graph& graph, std::string_view backend) const;
  // `trace` is null after a crash.
  const KnownIssue* match(const Finding& finding, const Graph& graph, const Trace* trace) const;

 private:
  std::vector<KnownIssue> issues_;
};

// A build may add to the number, as in 2.1.0.post103 or 2.14.1+cpu.
std::string_view releaseIn(std::string_view version);
// "2.14.1" as {2, 14, 1}.
Shape parseRelease(std::string_view text);

}  // namespace opdrift
