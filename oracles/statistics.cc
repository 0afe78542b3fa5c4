#include "oracles/statistics.h"

#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/base/text.h"

namespace opdrift {
namespace {

using Counts = std::map<std::string, Index>;

void addCounts(Counts& to, const Counts& from) {
  for (const auto& [key, count] : from) to[key] += count;
}

std::string listCounts(const Counts& counts) {
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [key, count] : counts) items.push_back(strCat(key, " (", count, ')'));
  return join(items, ", ");
}

std::string reasonFor(UncertaintyFlags skipReasons) {
  if ((skipReasons & uncertain::kOverflowInside) != 0) return "overflow inside the operator";
  if ((skipReasons & uncertain::kConvention) != 0) return "a matter of convention";
  if ((skipReasons & (uncertain::kPastExact | uncertain::kRoundedOnReading)) != 0)
    return "integers past 2^53";
  if ((skipReasons & uncertain::kIllConditioned) != 0) return "ill-conditioned";
  return (skipReasons & uncertain::kAmbiguous) != 0 ? "ambiguous selection"
                                                    : "NaN or infinity may spread";
}

std::vector<std::string_view> namesOf(unsigned bits, std::span<const std::string_view> names) {
  std::vector<std::string_view> present;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if ((bits >> i) % 2 == 1) present.push_back(names[i]);
  }
  return present;
}

unsigned bitsOf(const std::vector<std::string>& present, std::span<const std::string_view> names) {
  unsigned bits = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::find(present, names[i]) != present.end()) bits |= 1U << i;
  }
  return bits;
}

using StoredSupport = std::map<std::string, std::vector<std::string>>;

// An operator's statistics, under the names that the files have.
struct StoredOperator {
  Index programs = 0;
  Index comparisons = 0;
  Index not_comparable = 0;
  Counts reasons;
  Index known = 0;
  double worst = 0;
  std::vector<std::string> dtypes;
  std::vector<std::string> layouts;
  Index excused_elements = 0;
  std::vector<std::string> compared_on;
  std::map<std::string, StoredSupport> support;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredOperator, programs, comparisons, not_comparable, reasons,
                                   known, worst, dtypes, layouts, excused_elements, compared_on,
                                   support)

StoredOperator stored(const OperatorStatistics& op) {
  const auto owned = [](const std::vector<std::string_view>& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  std::map<std::string, StoredSupport> support;
  for (const auto& [backend, bits] : op.support) {
    support[backend] = {{"ran", owned(dtypeNamesIn(bits.ran))},
                        {"lacked", owned(dtypeNamesIn(bits.lacked))},
                        {"lacked_backward", owned(dtypeNamesIn(bits.lackedBackward))}};
  }
  return {op.programs,
          op.comparisons,
          op.notComparable,
          op.reasons,
          op.known,
          op.worst,
          owned(op.dtypeNames()),
          owned(op.layoutNames()),
          op.excusedElements,
          op.comparedOn,
          support};
}

OperatorStatistics operatorFromJson(nlohmann::json json) {
  // The first release stored none of these.
  json.emplace("excused_elements", 0);
  json.emplace("compared_on", nlohmann::json::array());
  json.emplace("support", nlohmann::json::object());
  const auto op = json.get<StoredOperator>();
  std::map<std::string, Support> support;
  for (const auto& [backend, names] : op.support) {
    support[backend] = {bitsOf(names.at("ran"), kDTypeNames),
                        bitsOf(names.at("lacked"), kDTypeNames),
                        bitsOf(names.at("lacked_backward"), kDTypeNames)};
  }
  return {op.programs,
          op.comparisons,
          op.not_comparable,
          op.reasons,
          op.known,
          op.worst,
          bitsOf(op.dtypes, kDTypeNames),
          bitsOf(op.layouts, kLayoutNames),
          op.excused_elements,
          op.compared_on,
          support};
}

}  // namespace

std::vector<std::string_view> dtypeNamesIn(unsigned bits) { return namesOf(bits, kDTypeNames); }

std::vector<std::string_view> OperatorStatistics::dtypeNames() const {
  return namesOf(dtypes, kDTypeNames);
}
std::vector<std::string_view> OperatorStatistics::layoutNames() const {
  return namesOf(layouts, kLayoutNames);
}

bool OperatorStatistics::wasComparedOn(std::string_view backend) const {
  return std::ranges::find(comparedOn, backend) != comparedOn.end();
}

void OperatorStatistics::noteComparedOn(std::string_view backend) {
  if (!wasComparedOn(backend)) comparedOn.emplace_back(backend);
}

void OperatorStatistics::count(const Comparison& comparison, std::string_view backend) {
  excusedElements += comparison.excused;
  if (!comparison.differs()) {
    worst = std::max(worst, comparison.distance);
    if (comparison.excused > 0) return skip(reasonFor(comparison.skipReasons));
    if (comparison.isBlind) return skip("the bound would pass zeros");
  }
  ++comparisons;
  noteComparedOn(backend);
}

void OperatorStatistics::skip(const std::string& reason) {
  ++comparisons;
  ++notComparable;
  ++reasons[reason];
}

void OperatorStatistics::add(const OperatorStatistics& other) {
  programs += other.programs;
  comparisons += other.comparisons;
  notComparable += other.notComparable;
  addCounts(reasons, other.reasons);
  known += other.known;
  worst = std::max(worst, other.worst);
  dtypes |= other.dtypes;
  layouts |= other.layouts;
  excusedElements += other.excusedElements;
  for (const std::string& backend : other.comparedOn) noteComparedOn(backend);
  for (const auto& [backend, bits] : other.support) {
    Support& own = support[backend];
    own = {own.ran | bits.ran, own.lacked | bits.lacked, own.lackedBackward | bits.lackedBackward};
  }
}

OperatorStatistics& Statistics::of(std::string_view op) {
  const auto found = operators.find(op);
  return found != operators.end() ? found->second : operators[std::string(op)];
}

OperatorStatistics Statistics::total() const {
  OperatorStatistics total;
  for (const auto& [name, op] : operators) total.add(op);
  total.programs = programs;
  return total;
}

void Statistics::add(const Statistics& other) {
  reruns += other.reruns;
  batched += other.batched;
  programs += other.programs;
  for (std::size_t i = 0; i < kStageNames.size(); ++i) time.seconds[i] += other.time.seconds[i];
  addCounts(skipped, other.skipped);
  addCounts(known, other.known);
  for (const auto& [name, op] : other.operators) of(name).add(op);
}

std::string percent(Index part, Index whole) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(2)
      << 100 * static_cast<double>(part) / static_cast<double>(std::max<Index>(whole, 1)) << '%';
  return out.str();
}

std::string formatTable(const Statistics& statistics) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(2);
  const auto row = [&](std::string_view name, const auto&... cells) {
    out << std::left << std::setw(34) << name << std::right;
    ((out << std::setw(15) << cells), ...);
    out << '\n';
  };
  const auto rowOf = [&](std::string_view name, const OperatorStatistics& op) {
    row(name, op.programs, op.comparisons, percent(op.notComparable, op.comparisons), op.known,
        op.worst);
  };
  row("operator", "programs", "comparisons", "not comparable", "known issues", "worst / bound");
  for (const auto& [name, op] : statistics.operators) rowOf(name, op);
  const OperatorStatistics total = statistics.total();
  rowOf("all", total);
  if (!total.reasons.empty()) out << "Not comparable: " << listCounts(total.reasons) << '\n';
  if (total.excusedElements > 0) out << "Excused elements: " << total.excusedElements << '\n';
  if (!statistics.known.empty()) out << "Known issues: " << listCounts(statistics.known) << '\n';
  if (!statistics.skipped.empty())
    out << "Programs not run: " << listCounts(statistics.skipped) << '\n';
  return out.str();
}

nlohmann::json toJson(const Statistics& statistics) {
  nlohmann::json operators = nlohmann::json::object();
  for (const auto& [name, op] : statistics.operators) operators[name] = stored(op);
  nlohmann::json seconds;
  for (std::size_t i = 0; i < kStageNames.size(); ++i)
    seconds[std::string(kStageNames[i])] = statistics.time.seconds[i];
  return {{"programs", statistics.programs}, {"reruns", statistics.reruns},
          {"batched", statistics.batched},   {"seconds", seconds},
          {"skipped", statistics.skipped},   {"known_issues", statistics.known},
          {"operators", operators}};
}

Statistics statisticsFromJson(const nlohmann::json& json) {
  Statistics statistics{json.at("programs"), json.at("skipped"), json.at("known_issues")};
  statistics.reruns = json.value("reruns", Index{0});
  statistics.batched = json.value("batched", Index{0});
  for (std::size_t i = 0; i < kStageNames.size() && json.contains("seconds"); ++i)
    statistics.time.seconds[i] = json["seconds"].value(std::string(kStageNames[i]), 0.0);
  for (const auto& item : json.at("operators").items())
    statistics.of(item.key()) = operatorFromJson(item.value());
  return statistics;
}

}  // namespace opdrift
