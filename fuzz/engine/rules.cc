// Which known issues hold for each backend of a run.

#include <algorithm>

#include "fuzz/engine/options.h"

namespace opdrift {
namespace {

bool isListedFor(const KnownIssue& issue, const python::Spec& spec) {
  const std::string name = spec.nameInSignatures();
  const std::string asFile = strCat(spec.name, ".py", name.substr(spec.name.size()));
  return issue.backends.empty() ||
         std::ranges::count(issue.backends, name) + std::ranges::count(issue.backends, asFile) > 0;
}

// The issues that hold for one backend, under its name. PyTorch's own kernels are at work in every
// backend that imports it: in `torch` for all it computes, and elsewhere in the eager stage.
std::vector<KnownIssue> issuesFor(const python::Installed& python,
                                  const std::vector<KnownIssue>& all) {
  const BackendInfo& backend = python.info();
  const bool hasLinkedKernels =
      backend.device == "cpu" && releaseIn(python.version()) == releaseIn(libtorch::version());
  std::vector<KnownIssue> issues;
  for (const KnownIssue& issue : all) {
    const bool isOwn = isListedFor(issue, python.spec);
    const bool isInherited = backend.usesTorch &&
                             (issue.handling != Handling::run || backend.exposesIntermediates) &&
                             std::ranges::count(issue.backends, backend.device) > 0;
    if (!isOwn && !isInherited) continue;
    KnownIssue& copy = issues.emplace_back(issue);
    copy.backends = {backend.name};
    copy.followsCpu = !isOwn && hasLinkedKernels;
    // Python has no guard pages, so there a stray access need not show.
    if (!isOwn && !hasLinkedKernels && issue.handling != Handling::run) copy.program.clear();
  }
  return issues;
}

// Parsed once, as each sandbox that is forked needs them.
template <std::string_view (*File)(), auto Parse = parseKnownIssues>
const std::vector<KnownIssue>& builtIn() {
  static const auto& issues = *new std::vector(Parse(File()));
  return issues;
}

}  // namespace

KnownIssues Options::knownIssues() const {
  std::vector<KnownIssue> issues = addedIssues;
  // The simulated device of the tests runs the CPU's kernels.
  const bool cudaIsCpu = std::getenv("OPDRIFT_CUDA_IS_SIMULATED") != nullptr;
  const auto addAll = [&](const std::vector<KnownIssue>& file) {
    for (KnownIssue issue : file) {
      if (cudaIsCpu && std::ranges::count(issue.backends, "cpu") > 0) {
        KnownIssue& simulated = issues.emplace_back(issue);
        simulated.backends = {"cuda"};
        // Its tensors share an allocation, where a witness's stray read may go unseen.
        if (issue.handling == Handling::isolate) simulated.program.clear();
      }
      issues.push_back(std::move(issue));
    }
  };
  if (usesBuiltInIssues) {
    addAll(builtIn<builtInKnownIssues>());
    addAll(builtIn<builtInGenericIssues, parseIssuesAtHand>());
    addAll(builtIn<builtInCudaIssues>());
    addAll(builtIn<builtInOtherReleasesIssues, parseIssuesAtHand>());
    if (!pythons.empty()) addAll(builtIn<builtInPythonIssues>());
  }
  std::erase_if(issues, [&](const KnownIssue& issue) {
    return (onlyIssue && issue.fingerprint != *onlyIssue) ||
           (!issue.kernels.empty() && libtorch::isLinked() &&
            std::ranges::count(issue.kernels, libtorch::cpuCapability()) == 0);
  });
  KnownIssues known;
  for (const python::Installed& python : pythons)
    known.add(issuesFor(python, issues), python.version());
  std::erase_if(issues, [](KnownIssue& issue) {
    if (issue.backends.empty()) issue.backends = {"cpu", "cuda"};
    std::erase_if(issue.backends, [](const std::string& name) { return !isLinkedBackend(name); });
    return issue.backends.empty();
  });
  known.add(std::move(issues), libtorch::version());
  return known;
}

}  // namespace opdrift
