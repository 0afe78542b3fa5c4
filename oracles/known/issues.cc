#include "oracles/known/issues.h"

#include <algorithm>

#include "oracles/evidence.h"

namespace opdrift {
namespace {

template <class Items, class Item>
bool allows(const Items& items, const Item& item) {
  return items.empty() || std::ranges::find(items, item) != items.end();
}

struct ByOperator {
  static std::string_view of(const KnownIssue& issue) { return issue.op; }
  static std::string_view of(std::string_view name) { return name; }
  bool operator()(const auto& a, const auto& b) const { return of(a) < of(b); }
};

// An entry that does not ask about invalid calls is about valid ones. A crash on valid operands
// does not go away when the cotangent is wrong too.
bool appliesTo(const KnownIssue& issue, const Scene& scene) {
  const CallOptions& callOptions = scene.graph.callOptionsOf(scene.node);
  const bool isInForward = scene.finding != nullptr && !scene.finding->isInBackward();
  const bool countsAsValid =
      !callOptions.isInvalid() ||
      (!callOptions.isInvalidForward() && (isInForward || issue.handling != Handling::run));
  return (countsAsValid || issue.when.asksIfInvalid()) && issue.when.mayHold(scene);
}

}  // namespace

void KnownIssues::add(std::vector<KnownIssue> issues, std::string_view release) {
  const Version version = parseRelease(releaseIn(release));
  for (KnownIssue& issue : issues) {
    // "2.10" as the last release covers 2.10.1 too.
    const Shape prefix(version.begin(), version.begin() + std::min(std::ssize(version),
                                                                   std::ssize(issue.lastRelease)));
    if (version >= issue.firstRelease && prefix <= issue.lastRelease)
      issues_.push_back(std::move(issue));
  }
  std::stable_sort(issues_.begin(), issues_.end(), ByOperator());
  risksOf_.clear();
}

std::string_view releaseIn(std::string_view version) {
  const std::string_view release = version.substr(0, version.find_first_not_of("0123456789."));
  return release.substr(0, release.find_last_not_of('.') + 1);
}

const KnownIssue* KnownIssues::find(std::string_view id, std::string_view backend) const {
  const auto found = std::ranges::find_if(issues_, [&](const KnownIssue& issue) {
    return issue.id == id && allows(issue.backends, backend);
  });
  return found != issues_.end() ? &*found : nullptr;
}

std::span<const KnownIssue> KnownIssues::issuesOf(std::string_view op) const {
  const auto [first, last] = std::equal_range(issues_.begin(), issues_.end(), op, ByOperator());
  return {first, last};
}

bool KnownIssues::isActive(const KnownIssue& issue, std::string_view backend) const {
  return issue.program.empty() || !stillShows_ || stillShows_(issue, backend);
}

const Indices& KnownIssues::risksOf(const OpDef& op) const {
  const auto [entry, isNew] = risksOf_.try_emplace(&op);
  for (const KnownIssue& issue : isNew ? issuesOf(op.name) : std::span<const KnownIssue>()) {
    if (issue.handling != Handling::run) entry->second.push_back(&issue - issues_.data());
  }
  return entry->second;
}

const KnownIssue* KnownIssues::riskIn(const Graph& graph, std::string_view backend) const {
  const KnownIssue* risk = nullptr;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr) continue;
    for (const Index position : risksOf(*graph[id].op)) {
      const KnownIssue& issue = issues_[position];
      if (!allows(issue.backends, backend) || !appliesTo(issue, {graph, id})) continue;
      // Isolation hides nothing, so it needs no witness.
      if (issue.handling == Handling::isolate) risk = &issue;
      if (issue.handling == Handling::avoid && isActive(issue, backend)) return &issue;
    }
  }
  return risk;
}

void KnownIssues::match(Finding& finding, const Graph& graph, const Trace* trace,
                        const std::function<bool()>& isRightIfContiguous) const {
  if (finding.node < 0 || graph[finding.node].op == nullptr ||
      finding.op != graph[finding.node].op->name)
    return;
  Scene scene{graph, finding.node, trace, &finding};
  std::optional<bool> answer;
  if (isRightIfContiguous)
    scene.isRightIfContiguous = [&] {
      return answer ? *answer : *(answer = isRightIfContiguous());
    };
  std::vector<Sample> left = finding.worst ? wrongElements(*finding.worst) : std::vector<Sample>{};
  const std::size_t wrong = left.size();
  for (const KnownIssue& issue : issuesOf(finding.op)) {
    scene.element = nullptr;
    if (!allows(issue.kinds, finding.kind) || !allows(issue.backends, finding.backend) ||
        !appliesTo(issue, scene))
      continue;
    std::vector<Sample> rest;
    if (issue.symptom.scope() == Scope::element && !left.empty()) {
      std::ranges::copy_if(left, std::back_inserter(rest), [&](const Sample& element) {
        scene.element = &element;
        return !issue.symptom.mayHold(scene);
      });
      if (rest.size() == left.size()) continue;
    } else if (!issue.symptom.mayHold(scene)) {
      continue;
    }
    if (!isActive(issue, finding.backend)) continue;
    left = std::move(rest);
    if (!left.empty()) continue;
    finding.known = issue.id;
    return;
  }
  if (left.size() < wrong) keepOnly(*finding.worst, std::move(left));
}

}  // namespace opdrift
