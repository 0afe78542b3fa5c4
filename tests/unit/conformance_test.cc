// Every registered operator is tested by being added.

#include "core/emit/script.h"
#include "core/generate/builder.h"
#include "core/reduce/variants.h"
#include "core/reference/reference.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/harness.h"
#include "oracles/explain.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

class Conformance : public testing::TestWithParam<std::string_view> {
 protected:
  // Calls `test` with programs of this operator alone.
  template <class Test>
  void forEachProgram(int count, std::optional<DType> dtype, Test test) {
    GeneratorConfig generator;
    generator.selectOperators(GetParam());
    for (int seed = 0; seed < count && !HasFailure(); ++seed) {
      Rng rng(seed);
      const DType any = seed % 8 == 7 ? generator.drawIntegralType(rng) : generator.drawDType(rng);
      Builder builder(generator, rng, dtype.value_or(any));
      if (!builder.addNode(findOperator(GetParam()), std::nullopt)) continue;
      const Program program = builder.finish().program();
      SCOPED_TRACE(print(program));
      test(program, rng);
    }
  }
};

TEST_P(Conformance, ShapeRuleAndReferenceAgreeWithLibTorch) {
  Options options;
  options.backends = {"cpu"};
  Progress progress;
  Harness harness(options, progress);
  forEachProgram(300, std::nullopt, [&](const Program& program, Rng& /*rng*/) {
    const Graph graph(program);
    const Verdict verdict = harness.checkOnce(graph);
    ASSERT_EQ(verdict.firstNew(), nullptr) << explain(*verdict.firstNew(), graph);
    if (verdict.runs.empty() || verdict.runs[0].trace.failure || !verdict.findings.empty()) return;
    EXPECT_EQ(verdict.runs[0].trace[graph.size() - 1].value->type, graph[graph.size() - 1].type);
  });
  OperatorStatistics counts = harness.statistics().of(GetParam());
  // Under half the shapes suit glu or fractional_max_pool3d, and some releases have no half types
  // for an operator.
  const bool isCore = findOperator(GetParam()).core;
  const Index unsupported =
      counts.reasons["not supported"] + counts.reasons["the run stopped early"];
  EXPECT_GT(counts.programs, isCore ? 250 : (GetParam() == "fractional_max_pool3d" ? 100 : 150));
  EXPECT_LT(counts.notComparable - unsupported, counts.comparisons * (isCore ? 15 : 40) / 100);
}

// A misspelt name would otherwise count as not supported.
TEST_P(Conformance, EveryDeclaredWayToCallResolves) {
  if (parseRelease(releaseIn(libtorch::version())) < Shape{2, 14}) GTEST_SKIP() << "an old release";
  const OpDef& op = findOperator(GetParam());
  std::set<CallVariant> untried{CallVariant::plain};
  if ((op.variants & kInPlace) != 0) untried.insert(CallVariant::inPlace);
  if ((op.variants & kOut) != 0) untried.insert(CallVariant::out);
  if (op.hasBackwardOperator()) untried.insert(CallVariant::backward);
  Progress progress;
  Harness harness({.backends = {"cpu"}, .usesBuiltInIssues = false}, progress);
  const Program seed = parse(readFile(strCat(OPDRIFT_SOURCE "/corpus/seeds/", op.name, ".ops")));
  const auto attempt = [&](Program program, Rng& /*rng*/) {
    const auto node = std::ranges::find_if(program, [&](const Statement& statement) {
      return statement.node() != nullptr && statement.node()->op == op.name;
    });
    for (Input* tensor : tensorsOf(program)) tensor->contents.layout.order.clear();
    for (const CallVariant via : std::set(untried)) {
      node->node()->callOptions = {via};
      const std::optional<Graph> graph = repaired(program);
      if (!graph ||
          (via == CallVariant::backward && !graph->reachedByBackward()[graph->lastNode()]))
        continue;
      const std::string unsupported = harness.checkOnce(*graph).unsupported;
      ASSERT_FALSE(mentions(unsupported, "has no operator")) << unsupported;
      if (unsupported.empty()) untried.erase(via);
    }
  };
  Rng rng(1);
  attempt(seed, rng);
  if (!untried.empty()) forEachProgram(60, std::nullopt, attempt);
  EXPECT_EQ(untried, std::set<CallVariant>{});
}

// Distinct, ordinary values, away from ties and kinks.
Program smoothed(Program program, const OpDef& op) {
  const InputConstraint& domain = op.self;
  Values range{-2, 2};
  if (std::isfinite(domain.domainStart)) range = {domain.domainStart + 0.5, domain.domainStart + 3};
  if (std::isfinite(domain.domainEnd)) range = {domain.domainStart + 0.1, domain.domainEnd - 0.1};
  Statement& last = program.back();
  last.cotangent->contents = {{FillKind::uniform, {0.5, 1.5}, 9}};
  for (Index k = 0; const ValueId id : last.node()->operands) {
    Input& tensor = *program[id].input();
    if (isFloat(tensor.type.dtype) &&
        (op.roleOf(k) != Role::constant || op.operands[k] != "target")) {
      tensor.contents = {
          {FillKind::uniform, tensor.requiresGrad && k == 0 ? range : Values{0.3, 0.9}, k + 1}};
    }
    ++k;
  }
  return program;
}

Values resultWith(const Graph& graph, Trace start, ValueId input, Index element, double nudge) {
  HostTensor nudged = *start[input].value;
  nudged.values[element] += nudge;
  start[input].value = std::make_shared<const HostTensor>(std::move(nudged));
  return runReference(graph, std::move(start)).entries.back().value->values;
}

double slopeAt(const Graph& graph, const Trace& start, ValueId input, Index element) {
  constexpr double kNudge = 1e-6;
  const Values above = resultWith(graph, start, input, element, kNudge);
  const Values below = resultWith(graph, start, input, element, -kNudge);
  double slope = 0;
  for (std::size_t i = 0; i < above.size(); ++i) {
    if (std::isfinite(above[i]))
      slope += (above[i] - below[i]) / (2 * kNudge) * start.entries.back().cotangent->values[i];
  }
  return slope;
}

TEST_P(Conformance, ReferenceGradientMatchesFiniteDifferences) {
  const OpDef& op = findOperator(GetParam());
  int compared = 0;
  int nonZero = 0;
  bool hasGradient = false;
  forEachProgram(200, DType::f64, [&](const Program& program, Rng& rng) {
    if (!program.back().cotangent) return;
    hasGradient = true;
    const Graph graph(smoothed(program, op));
    if (graph.elements() > 1000 || graph.work() > 40000 || compared > 150) return;
    const Trace start = startingTrace(graph.program());
    Trace trace = runReference(graph, start);
    const ValueId last = graph.size() - 1;
    // An infinite attribute leaves no difference to take.
    if (std::ranges::all_of(trace[last].value->values, [](double y) { return std::isinf(y); }))
      return;
    std::ranges::fill(trace[last].operandGradients, nullptr);
    ExpectedTensor buffer;
    // By default it follows PyTorch, whose gradient has a term more.
    const bool isStrict = op.name == "ctc_loss";
    NodeReference node(graph, trace, last, {DType::f64, false, isStrict}, buffer);
    for (int k = 0; k < std::ssize(graph.operandIds(last)); ++k) {
      const ValueId id = graph.operandIds(last)[k];
      if (!trace[id].gradient || graph[id].type.elements() == 0) continue;
      const ExpectedTensor& own = node.gradient(k);
      for (int tries = 0; tries < 4; ++tries) {
        const Index i = rng.below(graph[id].type.elements());
        if ((own.uncertainties[i] & (uncertain::kConvention | uncertain::kAmbiguous)) != 0 &&
            graph[id].uses.size() == 1)
          continue;
        const double slope = slopeAt(graph, start, id, i);
        if (graph[id].uses.size() > 1 && !op.core) continue;
        EXPECT_NEAR(isStrict ? own.value[i] : trace[id].gradient->values[i], slope,
                    1e-4 * (1 + std::abs(slope)))
            << "element " << i << " of " << program[id].name;
        ++compared;
        nonZero += slope != 0 ? 1 : 0;
      }
    }
  });
  EXPECT_EQ(hasGradient, op.differentiable && op.resultRule < ResultDTypeRule::boolean);
  EXPECT_TRUE(!hasGradient || compared > 30) << compared;
  EXPECT_TRUE(!op.core || nonZero > 40) << nonZero;
}

TEST_P(Conformance, TextReadsBackTheSame) {
  forEachProgram(100, std::nullopt, [](const Program& program, Rng& /*rng*/) {
    const Graph before(program);
    const Graph after(parse(print(program)));
    EXPECT_EQ(print(after.program()), print(program));
    const ValueId last = before.size() - 1;
    EXPECT_EQ(emitPython(after, {}), emitPython(before, {}));
    EXPECT_EQ(after[last].type, before[last].type);
    EXPECT_EQ(strCat(startingTrace(after.program())[0].value->values),
              strCat(startingTrace(program)[0].value->values));
  });
}

TEST_P(Conformance, HasASeed) {
  const std::string text = readFile(strCat(OPDRIFT_SOURCE "/corpus/seeds/", GetParam(), ".ops"));
  const Graph graph(parse(text));
  EXPECT_EQ(graph[graph.size() - 1].op->name, GetParam());
}

std::vector<std::string_view> operatorNames() {
  std::vector<std::string_view> names;
  for (const OpDef& op : allOperators()) names.push_back(op.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Operators, Conformance, testing::ValuesIn(operatorNames()),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace opdrift
