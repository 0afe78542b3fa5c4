// Every registered operator is tested by being added.

#include "core/generate/builder.h"
#include "core/reference/reference.h"
#include "fuzz/files.h"
#include "fuzz/harness.h"
#include "oracles/explain.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

class Conformance : public testing::TestWithParam<std::string_view> {
 protected:
  // Calls `test` with programs of this operator alone.
  template <class Test>
  void forEachProgram(int count, std::optional<DType> dtype, Test test) {
    Selection selection;
    selection.selectOperators(GetParam());
    for (int seed = 0; seed < count && !HasFailure(); ++seed) {
      Dice dice(seed);
      Builder builder(selection, dice, dtype.value_or(selection.drawDType(dice)));
      if (!builder.addNode(findOperator(GetParam()), std::nullopt)) continue;
      const Program program = builder.finish().program();
      SCOPED_TRACE(print(program));
      test(program, dice);
    }
  }
};

TEST_P(Conformance, ShapeRuleAndReferenceAgreeWithLibTorch) {
  Options options;
  options.backends = {"cpu"};
  Progress progress;
  Harness harness(options, progress);
  forEachProgram(600, std::nullopt, [&](const Program& program, Dice& /*dice*/) {
    const Graph graph(program);
    const Verdict verdict = harness.check(graph);
    ASSERT_EQ(verdict.firstNew(), nullptr) << explain(*verdict.firstNew(), graph);
    if (verdict.runs.empty() || verdict.runs[0].trace.failure) return;
    EXPECT_EQ(verdict.runs[0].trace[graph.size() - 1].value->type, graph[graph.size() - 1].type);
  });
  const OperatorStatistics& counts = harness.statistics().of(GetParam());
  EXPECT_GT(counts.programs, 500);
  EXPECT_LT(counts.notComparable, counts.comparisons * 15 / 100);
}

// Distinct, ordinary values, away from ties and kinks.
Program smoothed(Program program, double domainStart) {
  const Values range =
      std::isfinite(domainStart) ? Values{domainStart + 0.5, domainStart + 3} : Values{-2, 2};
  Index seed = 0;
  for (Statement& statement : program) {
    Input* tensor = statement.cotangent ? &*statement.cotangent : statement.input();
    if (tensor == nullptr || !isFloat(tensor->type.dtype)) continue;
    tensor->contents = {
        {FillKind::uniform, tensor->requiresGrad ? range : Values{0.5, 1.5}, ++seed}};
  }
  return program;
}

double weightedOutput(const Graph& graph, Trace start, ValueId input, Index element, double nudge) {
  HostTensor nudged = *start[input].value;
  nudged.values[element] += nudge;
  start[input].value = std::make_shared<const HostTensor>(std::move(nudged));
  const Trace::Entry last = runReference(graph, std::move(start)).entries.back();
  double sum = 0;
  for (std::size_t i = 0; i < last.value->values.size(); ++i) {
    if (std::isfinite(last.value->values[i]))
      sum += last.value->values[i] * last.cotangent->values[i];
  }
  return sum;
}

TEST_P(Conformance, ReferenceGradientMatchesFiniteDifferences) {
  constexpr double kNudge = 1e-6;
  int nonZero = 0;
  forEachProgram(200, DType::f64, [&](const Program& program, Dice& dice) {
    const Graph graph(smoothed(program, findOperator(GetParam()).subject.domainStart));
    if (graph.elements() > 2000 || !program.back().cotangent) return;
    const Trace start = startingTrace(graph.program());
    const Trace trace = runReference(graph, start);
    for (ValueId id = 0; id < graph.size() - 1; ++id) {
      for (int tries = 0; tries < 4 && trace[id].gradient && graph[id].type.elements() > 0;
           ++tries) {
        const Index i = dice.below(graph[id].type.elements());
        const double slope = (weightedOutput(graph, start, id, i, kNudge) -
                              weightedOutput(graph, start, id, i, -kNudge)) /
                             (2 * kNudge);
        EXPECT_NEAR(trace[id].gradient->values[i], slope, 1e-4 * (1 + std::abs(slope)))
            << "element " << i << " of " << program[id].name;
        nonZero += slope != 0 ? 1 : 0;
      }
    }
  });
  EXPECT_GT(nonZero, 50);
}

TEST_P(Conformance, TextReadsBackTheSame) {
  forEachProgram(300, std::nullopt, [](const Program& program, Dice& /*dice*/) {
    const Graph before(program);
    const Graph after(parse(print(program)));
    EXPECT_EQ(print(after.program()), print(program));
    const ValueId last = before.size() - 1;
    const std::vector<std::string> names(before.operandIds(last).size(), "x");
    EXPECT_EQ(after[last].operation->python(names), before[last].operation->python(names));
    EXPECT_EQ(after[last].type, before[last].type);
    EXPECT_EQ(cat(startingTrace(after.program())[0].value->values),
              cat(startingTrace(program)[0].value->values));
  });
}

TEST_P(Conformance, HasASeed) {
  const std::string text = readFile(cat(OPDRIFT_SOURCE "/corpus/seeds/", GetParam(), ".ops"));
  const Graph graph(parse(text));
  EXPECT_EQ(graph[graph.size() - 1].op->name, GetParam());
}

std::vector<std::string_view> operatorNames() {
  std::vector<std::string_view> names;
  for (const Operator& op : allOperators()) names.push_back(op.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Operators, Conformance, testing::ValuesIn(operatorNames()),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace opdrift
