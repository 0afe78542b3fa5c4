#include "oracles/known/condition.h"

#include "tests/unit/support.h"

namespace opdrift {
namespace {

constexpr std::string_view kConvolution =
    "x = input f16[2,4,5,1] fill=constant(1) patch=[0:nan] layout=channels_last\n"
    "r = relu(x)\nw = input f16[6,2,1,1] fill=constant(1)\n"
    "y = conv2d(r, w) stride=[1,2] groups=2 threads=2";

bool mayHold(std::string_view text) {
  const Graph graph = graphOf(kConvolution);
  return Condition(text, findOperator("conv2d")).mayHold({graph, graph.lastNode()});
}

TEST(Condition, FollowsPythonsGrammar) {
  for (const std::string text :
       {"dtype in ['f16', 'bf16']", "weight.size[1] > 1 and input.size[-1] == 1",
        "args.stride == [1, 2]", "1 + 2 * 3 == 7", "-1 % 3 == 2", "false and false or true",
        "not dtype == 'f32'", "changed('groups') and not changed('padding')", "1 in input.size",
        "any_between(result.size, 6, inf)", "prod(weight.size) == weight.elements", "threads > 1",
        "'it\\'s' in \"so it's\"", "largest(args.stride) == len(args.stride)"}) {
    EXPECT_TRUE(mayHold(text)) << text;
    EXPECT_FALSE(mayHold("not (" + text + ")")) << text;
  }
}

TEST(Condition, WhatAnotherNodeWillComputeMayBeAnything) {
  EXPECT_TRUE(mayHold("'nan' in input.holds"));
  EXPECT_TRUE(mayHold("'nan' not in input.holds"));
  EXPECT_FALSE(mayHold("input.strided and weight.strided"));
}

TEST(Condition, AnyStridedSeesEveryOperand) {
  const auto holds = [](std::string_view layout) {
    const Graph graph =
        graphOf(strCat("a = input f32[2,3] fill=constant(1)\nb = input f32[2,3] fill=constant(1) ",
                       layout, "\ny = add(a, b)"));
    return Condition("any_strided", findOperator("add")).mayHold({graph, graph.lastNode()});
  };
  EXPECT_FALSE(holds(""));
  EXPECT_TRUE(holds("layout=permuted(1,0)"));
}

TEST(Condition, HoldsSeesEveryItemOfAList) {
  const auto holdsZero = [](int last) {
    const Graph graph(parse(
        strCat("opdrift 2\na = input f32[2] fill=constant(1)\n", "b = input f32[2] fill=constant(",
               last, ")\n", "y = aten._foreach_pow.List(self=[a, a], exponent=[a, b])\nend\n")));
    return Condition("'zero' in holds", findOperator("_foreach_pow"))
        .mayHold({graph, graph.lastNode()});
  };
  EXPECT_TRUE(holdsZero(0));
  EXPECT_FALSE(holdsZero(2));
}

TEST(Condition, NothingIsTrueOfWhatIsAbsent) {
  for (const char* text :
       {"bias.given", "bias.rank == 1", "input.size[4] > 0", "cotangent.strided"})
    EXPECT_FALSE(mayHold(text)) << text;
  EXPECT_TRUE(mayHold("bias.dtype != 'f16'"));
}

TEST(Condition, AMistakeIsRefusedWithAdvice) {
  for (const auto& [text, advice] : std::vector<std::pair<std::string, std::string>>{
           {"dtype != 'f61'", "never 'f61'"},
           {"dtype == f16", "goes in quotes"},
           {"wieght.rank > 1", "did you mean 'weight'?"},
           {"args.strides == [1, 1]", "did you mean 'stride'?"},
           {"input.rank", "needs true or false"},
           {"args.stride > 1", "needs a number"},
           {"backward && backward", "'and', 'or'"},
           {"dtype == 'f16", "not closed"},
           {"long_window", "conv2d has no property"},
           {std::string(10000, '('), "nested too deeply"}}) {
    const std::string given = text;
    EXPECT_TRUE(mentions(refusalOf([&] { mayHold(given); }), advice));
  }
}

TEST(Condition, ADamagedOneIsDecidedOrRefused) {
  int refused = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    Rng rng(seed);
    const std::string text = damaged(
        "dtype in ['f16'] and (weight.size[1] * 2 > largest(args.stride) or not bias.given)", rng);
    refused += refusalOf([&] { mayHold(text); }) != "accepted" ? 1 : 0;
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 3000);
}

}  // namespace
}  // namespace opdrift
