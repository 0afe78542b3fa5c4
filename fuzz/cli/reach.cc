// opdrift reach.

#include <spdlog/fmt/fmt.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "core/generate/generic/sample.h"
#include "core/ops/generic/operators.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {
namespace {

constexpr double kLeastShare = 0.2;

struct Reach {
  std::string name;
  bool has_kernel = false;
  bool core_aten = false;
  Index calls = 0;
  Index compared = 0;
  bool reached = false;
  std::string why_not;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reach, name, has_kernel, core_aten, calls, compared, reached,
                                   why_not)

Reach measure(const GenericOperator& op, Sandbox& sandbox, const AuditSettings& settings) {
  Reach reach{op.name, std::ranges::any_of(op.overloads, &Schema::hasKernel),
              std::ranges::any_of(op.overloads, &Schema::isCore)};
  reach.why_not = op.constraints.leftOut;
  if (!op.isSampled()) return reach;
  Rng rng(mix(settings.seed) ^ hashOf(op.name));
  std::map<std::string, Index> reasons{{"no call could be drawn", 0}};
  for (; reach.calls < settings.programs; ++reach.calls) {
    const std::optional<Graph> graph = generateGenericCall(op, sandbox.options().generator, rng);
    if (!graph) continue;
    sandbox.check(*graph, {.narrows = false});
    const OperatorStatistics counts = sandbox.statistics().total();
    reach.compared += counts.comparedOn.empty() ? 0 : 1;
    for (const auto& [reason, count] : counts.reasons) reasons[reason] += count;
  }
  reach.reached =
      static_cast<double>(reach.compared) >= kLeastShare * static_cast<double>(reach.calls);
  if (!reach.reached)
    reach.why_not =
        std::ranges::max_element(reasons, {}, [](const auto& each) { return each.second; })->first;
  return reach;
}

}  // namespace

int reach(const AuditSettings& settings, Options options) {
  require(options.pythons.empty() && options.backends.size() <= 1,
          "reach takes one backend of the linked LibTorch");
  if (options.backends.empty()) options.backends = {"cpu"};
  Sandbox sandbox(options);
  std::vector<Reach> rows;
  if (!settings.asJson)
    std::cout << fmt::format("{:<48}{:>9}  {}\n", "operator", "compared", "why it is not reached");
  for (const GenericOperator& op : genericOperators()) {
    if (!options.generator.admits(op.definition)) continue;
    const Reach& row = rows.emplace_back(measure(op, sandbox, settings));
    if (settings.asJson) continue;
    std::cout << trim(fmt::format("{:<48}{:>9}  {}", row.name,
                                  row.calls > 0 ? percent(row.compared, row.calls) : "",
                                  row.why_not))
              << '\n'
              << std::flush;
  }
  const auto tally = [&](const auto& counts) {
    const auto isReached = [&](const Reach& row) {
      return std::invoke(counts, row) && row.reached;
    };
    return strCat(std::ranges::count_if(rows, isReached), " of ",
                  std::ranges::count_if(rows, counts));
  };
  std::cout << (settings.asJson
                    ? formatJson(rows)
                    : strCat("Reached: ", tally([](const Reach&) { return true; }), " operators, ",
                             tally(&Reach::has_kernel), " with a kernel of their own, and ",
                             tally(&Reach::core_aten), " of Core ATen.\n"));
  return std::ranges::any_of(rows, &Reach::reached) ? kNothingNew : kUnchecked;
}

}  // namespace opdrift
