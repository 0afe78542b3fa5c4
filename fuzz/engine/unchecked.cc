#include "fuzz/engine/unchecked.h"

#include <algorithm>

#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

std::string commonest(const std::map<std::string, Index>& counts) {
  if (counts.empty()) return {};
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  return strCat(" (", counts.size() > 1 ? "mostly " : "", most->first, ')');
}

// The views that come with any selection do not stand for "all".
OperatorStatistics totalOf(std::string_view name, const Statistics& statistics) {
  OperatorStatistics total;
  for (const auto& [opName, counts] : statistics.operators) {
    const OpDef* own = findOwnOperator(opName);
    const GenericOperator* generic = findGenericOperator(opName);
    const bool isGlue =
        own != nullptr && own->isView() && !name.ends_with(opName) && name != own->family;
    const bool isNamed = (own != nullptr && answersTo(*own, name)) ||
                         (generic != nullptr && answersTo(generic->definition, name));
    if (isNamed && !isGlue) total.add(counts);
  }
  return total;
}

}  // namespace

Gaps gapsInFuzzing(const Statistics& statistics, const Options& options,
                   const std::vector<std::string>& backends) {
  if (statistics.programs == 0) return {"no program ran" + commonest(statistics.skipped)};
  Gaps gaps;
  const bool namesOperators = options.wasGiven("--ops=");
  for (const std::string& name :
       namesOperators ? options.generator.operatorNames() : std::vector<std::string>{"all"}) {
    const OperatorStatistics total = totalOf(name, statistics);
    for (const std::string& backend : backends) {
      if (total.wasComparedOn(backend)) continue;
      gaps.push_back(strCat("nothing", namesOperators ? " of " + name : "", " was compared on ",
                            backend,
                            commonest(total.programs > 0 ? total.reasons : statistics.skipped)));
    }
  }
  const std::vector<std::string_view> reached = statistics.total().dtypeNames();
  for (const std::string_view name : kDTypeNames) {
    if (options.wasGiven("--dtypes=") && options.generator.admits(*findDType(name)) &&
        std::ranges::count(reached, name) == 0)
      gaps.push_back(strCat("no program of ", name, " ran"));
  }
  return gaps;
}

Gaps gapsInProgram(const Graph& graph, const Verdict& verdict, const Statistics& statistics,
                   const std::vector<std::string>& backends) {
  if (!verdict.skipped.empty()) return {"it was not run: " + verdict.skipped};
  Gaps gaps;
  if (!verdict.leftOut.empty()) gaps.push_back("it was not run: " + verdict.leftOut);
  if (!verdict.unsupported.empty())
    gaps.push_back(strCat("it is not supported by ", split(verdict.unsupported, '\n').front()));
  if (!gaps.empty()) return gaps;
  const OperatorStatistics total = statistics.total();
  // All that can be asked of an invalid call is a clean error.
  if (graph[graph.lastNode()].isInvalid && total.comparisons > total.notComparable) return {};
  for (const std::string& backend : backends) {
    if (!total.wasComparedOn(backend))
      gaps.push_back(strCat("no whole tensor was compared on ", backend, commonest(total.reasons)));
  }
  return gaps;
}

int worseStatus(int a, int b) {
  constexpr std::array kRanks{0, 2, 3, 1};
  return kRanks[a] >= kRanks[b] ? a : b;
}

}  // namespace opdrift
