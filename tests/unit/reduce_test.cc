#include "core/reduce/reduce.h"

#include <algorithm>

#include "core/generate/builder.h"
#include "core/ir/trace.h"
#include "core/reduce/trigger.h"
#include "oracles/known/learnt.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

using Fault = std::function<bool(const Graph&, ValueId)>;

Predicate someNode(std::string_view op, const Fault& condition) {
  return [=](const Graph& graph) -> std::optional<ValueId> {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op != nullptr && graph[id].op->name == op && condition(graph, id)) return id;
    }
    return std::nullopt;
  };
}

Candidate reduced(const Graph& graph, const Predicate& holds) {
  return reduce({graph, holds(graph).value_or(-1)}, holds, [] { return false; });
}

TEST(Reducer, AnyGraphEndsAsOneNodeOnTinyTensors) {
  GeneratorConfig generator;
  generator.selectOperators("core");
  for (int seed = 0; seed < 150; ++seed) {
    Rng rng(seed);
    const Graph graph(generate(generator, rng));
    const Predicate holds =
        someNode(graph[graph.size() - 1].op->name, [](const Graph&, ValueId) { return true; });
    const Graph small = reduced(graph, holds).graph;
    EXPECT_TRUE(holds(small));
    EXPECT_EQ(small.nodeCount(), 1) << print(small.program());
    if (small[small.size() - 1].op->isView()) continue;
    EXPECT_LE(small.elements(), 12) << print(small.program());
  }
}

TEST(Reducer, ShrinksSizesThatOperandsShareToTheThreshold) {
  const Graph graph =
      graphOf(R"(a = input bf16[3,5,900] fill=uniform(-1,1) seed=5 layout=permuted(2,0,1) grad
      r = relu(a)
      w = input bf16[7,900] fill=wide(-8,4) seed=6 grad
      b = input bf16[7] fill=constant(2)
      l = linear(r, w, b)
      s = softmax(l) dim=0
      backward s bf16[3,5,7] fill=constant(1))");
  const auto holds = someNode("linear", [](const Graph& g, ValueId id) {
    return g[g.operandIds(id)[0]].type.size(-1) > 700;
  });
  EXPECT_EQ(print(reduced(graph, holds).graph.program()),
            programOf("x = input f32[701] fill=constant(1)\nweight = input f32[1,701] "
                      "fill=constant(1)\ny = linear(x, weight)"));
}

TEST(Reducer, ShrinksChannelsTogetherWithTheirGroups) {
  const Graph graph = graphOf(R"(x = input f32[1,590,1,1] fill=constant(1)
      w = input f32[5,118,1,1] fill=constant(1)
      y = conv2d(x, w) groups=5)");
  const auto holds = someNode("conv2d", [](const Graph& g, ValueId id) {
    const Index inGroup = g[g.operandIds(id)[1]].type.size(1);
    return inGroup > 1 && g[g.operandIds(id)[0]].type.size(-3) > inGroup;
  });
  EXPECT_EQ(reduced(graph, holds).graph[0].type.elements(), 4);
}

TEST(Reducer, KeepsASpecialValueWhileItCropsAroundIt) {
  const Graph graph = graphOf(
      "a = input f32[9,40] fill=uniform(-1,1) seed=5 patch=[3:inf,171:nan]\ny = elu(a) alpha=3");
  const auto holds = someNode("elu", [](const Graph& g, ValueId) {
    return std::ranges::any_of(startingTrace(g.program())[0].value->values,
                               [](double v) { return std::isnan(v); });
  });
  EXPECT_EQ(print(reduced(graph, holds).graph.program()),
            programOf("x = input f32[] fill=constant(nan)\ny = elu(x)"));
}

Trigger triggerOf(std::string_view dtype, std::string_view attributes, const Fault& condition) {
  const Graph graph = graphOf(strCat(
      "x = input ", dtype, "[1,2,2] fill=constant(1)\ny = avg_pool2d(x) kernel=1 ", attributes));
  return learnTrigger({graph, 1}, someNode("avg_pool2d", condition));
}

Fault faultWhen(const std::string& text) {
  return [condition = Condition(text, findOperator("avg_pool2d"))](const Graph& graph, ValueId id) {
    return condition.mayHold({graph, id});
  };
}

TEST(Trigger, HoldsOnlyTheAspectsThatMatter) {
  const Trigger trigger = triggerOf("f16", "ceil_mode=true", faultWhen("dtype in ['f16', 'bf16']"));
  ASSERT_EQ(trigger.needs.size(), 1);
  EXPECT_EQ(trigger.needs.at("dtype").hiding, (std::set<std::string>{"float32", "float64"}));
  EXPECT_EQ(conditionOf(trigger, findOperator("avg_pool2d"), false).text(),
            "dtype not in ['f32', 'f64']");
}

TEST(Trigger, OfAFaultOnEmptyOperandsLeavesTheOtherCallsToBeTested) {
  for (const auto& [op, body] : std::map<std::string, std::string>{
           {"mm", "z = input f32[1,0] fill=constant(1)\ny = mm(z, x)"},
           {"reshape", "y = reshape(x) shape=[0,0,0]"}}) {
    const Graph graph = graphOf("x = input f32[0,1] fill=constant(1)\n" + body);
    const auto conditionIf = [&](const Fault& fault) {
      const Trigger trigger = learnTrigger({graph, graph.lastNode()}, someNode(op, fault));
      return conditionOf(trigger, findOperator(op), true).text();
    };
    EXPECT_EQ(conditionIf(hasEmptyOperand), "any_empty");
    EXPECT_EQ(conditionIf([](const Graph& /*graph*/, ValueId /*id*/) { return true; }), "");
  }
}

TEST(Trigger, ConflictsOnlyWhereNoProgramMeetsBoth) {
  const Trigger half = triggerOf("f16", "", faultWhen("dtype in ['f16', 'bf16']"));
  const Trigger wide = triggerOf("f32", "", faultWhen("dtype in ['f32', 'f64']"));
  const Trigger mixed = triggerOf("f32", "", faultWhen("dtype in ['f32', 'bf16']"));
  const Trigger ceil = triggerOf("f32", "ceil_mode=true", faultWhen("args.ceil_mode"));
  const Trigger floor = triggerOf("f32", "", faultWhen("not args.ceil_mode"));
  EXPECT_EQ(half.conflictWith(wide), "dtype");
  EXPECT_EQ(ceil.conflictWith(floor), "ceil_mode");
  EXPECT_EQ(half.conflictWith(mixed), std::nullopt);
  EXPECT_EQ(half.conflictWith(ceil), std::nullopt);
}

}  // namespace
}  // namespace opdrift
