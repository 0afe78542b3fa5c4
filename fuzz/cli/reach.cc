// opdrift reach.

#include <spdlog/fmt/fmt.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "core/generate/builder.h"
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
  std::string through;  // The operator inside whose calls it runs, if it is not drawn itself.
  std::string why_not;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reach, name, has_kernel, core_aten, calls, compared, reached,
                                   through, why_not)

struct Tally {
  Index calls = 0;
  Index compared = 0;

  bool isEnough() const {
    return compared > 0 &&
           static_cast<double>(compared) >= kLeastShare * static_cast<double>(calls);
  }
};

class Survey {
 public:
  Survey(const Options& options, const AuditSettings& settings)
      : sandbox_(options), settings_(settings) {}

  std::vector<Reach> rows() {
    const GeneratorConfig& generator = sandbox_.options().generator;
    std::vector<Reach> rows;
    for (const GenericOperator& op : genericOperators()) {
      if (generator.admits(op.definition)) rows.push_back(measure(op));
    }
    if (std::ranges::count(generator.operatorNames(), "all") > 0) {
      for (const Schema& schema : uncallableOperators())
        rows.push_back(
            {.name = schema.name,
             .has_kernel = schema.hasKernel,
             .why_not = "a program cannot give its arguments, or it returns nothing to compare"});
    }
    // Their backward passes run operators that cannot be called alone.
    for (const OpDef& op : allOperators()) {
      if (generator.admits(op)) run(op);
    }
    for (Reach& row : rows) {
      if (!row.reached) lookInside(row);
    }
    return rows;
  }

 private:
  Tally run(const OpDef& op) {
    const GeneratorConfig& generator = sandbox_.options().generator;
    Rng rng(mix(settings_.seed) ^ hashOf(op.name));
    reasons_ = {{"no call could be drawn", 0}};
    Tally tally;
    for (; tally.calls < settings_.programs; ++tally.calls) {
      const std::optional<Graph> graph = op.generic != nullptr
                                             ? generateGenericCall(*op.generic, generator, rng)
                                             : generateCall(op, generator, rng);
      if (!graph) continue;
      sandbox_.check(*graph, {.narrows = false, .trains = false});
      const OperatorStatistics counts = sandbox_.statistics().total();
      const Index compared = counts.comparedOn.empty() ? 0 : 1;
      tally.compared += compared;
      for (const auto& [reason, count] : counts.reasons) reasons_[reason] += count;
      for (const std::string& name : sandbox_.calledOperators()) {
        Tally& inner = callers_[name][op.name];
        inner = {inner.calls + 1, inner.compared + compared};
      }
    }
    return tally;
  }

  Reach measure(const GenericOperator& op) {
    const auto isCore = [](const Overload& each) {
      return each.isCore || (each.inPlace && each.inPlace->isCore);
    };
    Reach row{op.name, std::ranges::any_of(op.overloads, &Schema::hasKernel),
              std::ranges::any_of(op.overloads, isCore)};
    row.why_not = op.constraints.leftOut;
    if (!op.isSampled()) return row;
    if (!sandbox_.options().generator.draws(op)) {
      row.why_not = kNeedsCuda;
      return row;
    }
    take(run(op.definition), row);
    if (!row.reached)
      row.why_not = std::ranges::max_element(reasons_, {}, [](const auto& each) {
                      return each.second;
                    })->first;
    return row;
  }

  static void take(Tally tally, Reach& row) {
    row.calls = tally.calls;
    row.compared = tally.compared;
    row.reached = tally.isEnough();
  }

  void lookInside(Reach& row) {
    for (const std::string& name : {row.name, row.name + '_'}) {
      for (const auto& [caller, tally] : callers_[name]) {
        if (caller == row.name && row.calls > 0) continue;
        if (!tally.isEnough() || (row.reached && tally.compared <= row.compared)) continue;
        take(tally, row);
        row.through = caller;
        row.why_not.clear();
      }
    }
  }

  Sandbox sandbox_;
  const AuditSettings& settings_;
  std::map<std::string, Index> reasons_;  // Why the last operator's calls were not compared.
  std::map<std::string, std::map<std::string_view, Tally>> callers_;
};

void print(const std::vector<Reach>& rows) {
  const auto printRow = [](std::string_view name, std::string_view share, std::string_view note) {
    std::cout << trim(fmt::format("{:<48}{:>9}  {}", name, share, note)) << '\n';
  };
  printRow("operator", "compared", "how it is reached, or why it is not");
  for (const Reach& row : rows)
    printRow(row.name, row.calls > 0 ? percent(row.compared, row.calls) : "",
             row.through.empty() ? row.why_not : "inside " + row.through);
  const auto tally = [&](const auto& counts) {
    const auto isReached = [&](const Reach& row) {
      return std::invoke(counts, row) && row.reached;
    };
    return strCat(std::ranges::count_if(rows, isReached), " of ",
                  std::ranges::count_if(rows, counts));
  };
  std::cout << "Reached: " << tally([](const Reach&) { return true; }) << " operators, "
            << tally(&Reach::has_kernel) << " with a kernel of their own, and "
            << tally(&Reach::core_aten) << " of Core ATen.\n";
}

}  // namespace

int reach(const AuditSettings& settings, Options options) {
  require(options.pythons.empty() && options.backends.size() <= 1,
          "reach takes one backend of the linked LibTorch");
  if (options.backends.empty()) {
    options.backends = {"cpu"};
    options.generator.leaveOutCudaOperators();
  }
  options.recordsCalls = true;
  const std::vector<Reach> rows = Survey(options, settings).rows();
  if (settings.asJson) {
    std::cout << formatJson(rows);
  } else {
    print(rows);
  }
  return std::ranges::any_of(rows, &Reach::reached) ? kNothingNew : kUnchecked;
}

}  // namespace opdrift
