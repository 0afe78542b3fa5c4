#include "oracles/known.h"

#include <algorithm>

#include "core/ops/attributes.h"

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

Literal attributeOf(Operation& operation, std::string_view name) {
  const Fields fields = operation.fields();
  return valueOf(*std::ranges::find(fields, name, &Field::name));
}

bool isHuge(const Literal& literal) {
  const auto isPastLimit = [](auto number) {
    return std::abs(static_cast<double>(number)) > 0x1p24;
  };
  return std::visit(
      [&]<class Value>(const Value& value) {
        if constexpr (std::is_arithmetic_v<Value>) {
          return isPastLimit(value);
        } else {
          return std::ranges::any_of(value, isPastLimit);
        }
      },
      literal);
}

bool hasAttributes(const Graph& graph, ValueId id, const Condition& when) {
  if (when.attributes.empty() && when.changed.empty() && when.huge.empty()) return true;
  const std::unique_ptr<Operation> operation =
      bindAttributes(*graph[id].op, graph.program()[id].node()->attributes);
  return std::ranges::all_of(when.attributes,
                             [&](const Attribute& attribute) {
                               return attributeOf(*operation, attribute.name) == attribute.value;
                             }) &&
         std::ranges::all_of(
             when.huge,
             [&](const std::string& name) { return isHuge(attributeOf(*operation, name)); }) &&
         std::ranges::all_of(when.changed, [&](const std::string& name) {
           return attributeOf(*operation, name) != attributeOf(*graph[id].op->make(), name);
         });
}

bool factsHold(const KnownIssue& issue, const Graph& graph, ValueId id, const Trace* trace,
               const Finding* finding) {
  return std::ranges::all_of(
      issue.when.facts, [&](const Fact& fact) { return holds(fact, graph, id, trace, finding); });
}

bool isFollowedBy(const Graph& graph, ValueId id, const std::vector<Via>& vias) {
  for (ValueId later = id + 1; later < graph.size() && !vias.empty(); ++later) {
    if (graph[later].op != nullptr && allows(vias, graph.wayOf(later).via)) return true;
  }
  return vias.empty();
}

bool holdsBeforeRunning(const KnownIssue& issue, const Graph& graph, ValueId id,
                        bool isInForward = false) {
  const Graph::Value& value = graph[id];
  const Condition& when = issue.when;
  if (value.op == nullptr || value.op->name != issue.op ||
      !allows(when.dtypes, value.operation->dtype))
    return false;
  const Way& way = graph.wayOf(id);
  // A crash on valid operands does not go away when the cotangent is wrong too.
  const bool spoilsBackward = way.isInvalid() && !way.isInvalidForward();
  const bool isInvalid =
      way.isInvalid() &&
      !(spoilsBackward && (isInForward || (issue.avoid && when.invalid.empty())));
  if (isInvalid == when.invalid.empty() || !allows(when.invalid, way.invalid) ||
      !allows(when.vias, way.via) || !isFollowedBy(graph, id, when.laterVias))
    return false;
  const std::vector<Operand> operands = graph.operandsOf(*graph.program()[id].node());
  // A trait may take the arguments to be valid.
  return (when.traits.empty() || !way.isInvalidForward()) &&
         std::ranges::all_of(
             when.traits,
             [&](const std::string& trait) { return value.operation->has(trait, operands); }) &&
         hasAttributes(graph, id, when) &&
         (!when.backward || spoilsBackward || graph.reachedByBackward()[id]);
}

// The first operand is NaN at the worst element, and so is one of the two values that disagree.
bool isAtNan(const Finding& finding, const HostTensor& subject) {
  if (!finding.worst || finding.worst->elements != subject.type.elements() ||
      finding.worst->position.size() != subject.type.shape.size()) {
    return false;
  }
  const WorstElement& worst = *finding.worst;
  const Index flat = flatIndex(worst.position, subject.type.shape);
  return flat < worst.elements && std::isnan(subject.values[flat]) &&
         (std::isnan(worst.reference) || std::isnan(finding.actual()));
}

}  // namespace

void KnownIssues::add(std::vector<KnownIssue> issues, std::string_view release) {
  const Shape version = parseRelease(releaseIn(release));
  for (KnownIssue& issue : issues) {
    // "2.10" as the last release covers 2.10.1 too.
    const Shape prefix(version.begin(), version.begin() + std::min(std::ssize(version),
                                                                   std::ssize(issue.lastRelease)));
    if (version >= issue.firstRelease && prefix <= issue.lastRelease)
      issues_.push_back(std::move(issue));
  }
  std::stable_sort(issues_.begin(), issues_.end(), ByOperator());
}

std::string_view releaseIn(std::string_view version) {
  const std::string_view release = version.substr(0, version.find_first_not_of("0123456789."));
  return release.substr(0, release.find_last_not_of('.') + 1);
}

const KnownIssue* KnownIssues::find(std::string_view id) const {
  const auto found = std::ranges::find(issues_, id, &KnownIssue::id);
  return found != issues_.end() ? &*found : nullptr;
}

const KnownIssue* KnownIssues::toAvoid(const Graph& graph, std::string_view backend) const {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr) continue;
    const auto [first, last] =
        std::equal_range(issues_.begin(), issues_.end(), graph[id].op->name, ByOperator());
    for (auto issue = first; issue != last; ++issue) {
      if (issue->avoid && allows(issue->backends, backend) &&
          holdsBeforeRunning(*issue, graph, id) && factsHold(*issue, graph, id, nullptr, nullptr))
        return &*issue;
    }
  }
  return nullptr;
}

const KnownIssue* KnownIssues::match(const Finding& finding, const Graph& graph,
                                     const Trace* trace) const {
  if (finding.node < 0 ||
      finding.op != (graph[finding.node].op ? graph[finding.node].op->name : ""))
    return nullptr;
  const ValueId subject = graph.operandIds(finding.node)[0];
  for (const KnownIssue& issue : issues_) {
    const Condition& when = issue.when;
    if (!allows(issue.kinds, finding.kind) || !allows(issue.backends, finding.backend) ||
        !holdsBeforeRunning(issue, graph, finding.node, !finding.isInBackward()) ||
        !factsHold(issue, graph, finding.node, trace, &finding) ||
        !allows(when.details, finding.detail) ||
        finding.message.find(when.message) == std::string::npos) {
      continue;
    }
    if (when.layouts.empty() && !when.atNan) return &issue;
    if (trace != nullptr && allows(when.layouts, (*trace)[subject].layout) &&
        (!when.atNan || isAtNan(finding, *(*trace)[subject].value))) {
      return &issue;
    }
  }
  return nullptr;
}

}  // namespace opdrift
