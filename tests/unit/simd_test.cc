#include "core/base/simd.h"

#include "core/generate/builder.h"
#include "core/ir/print.h"
#include "core/reference/reference.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

std::string everythingIn(const Graph& graph) {
  const Trace trace = runReference(graph, startingTrace(graph.program()));
  std::string text;
  ExpectedTensor buffer;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].isInvalid) continue;
    text +=
        strCat(trace[id].value->values, trace[id].gradient ? trace[id].gradient->values : Values{});
    if (graph[id].op == nullptr) continue;
    NodeReference node(graph, trace, id, {graph[id].boundOp->dtype, false, false}, buffer);
    text += strCat(node.result().error);
    text += strCat(buffer.uncertainties);
  }
  return text;
}

TEST(VectorCode, GivesTheSameValuesAndBoundsAsPlainCode) {
  if (!usesAvx2) GTEST_SKIP() << "this processor has only the plain code";
  const GeneratorConfig generator;
  for (int seed = 0; seed < 600; ++seed) {
    Rng rng(seed);
    const Graph graph = generate(generator, rng);
    const std::string wide = everythingIn(graph);
    usesAvx2 = false;
    const std::string plain = everythingIn(graph);
    usesAvx2 = true;
    ASSERT_TRUE(wide == plain) << print(graph.program());
  }
}

TEST(Rounding, HalfTypesRoundToNearestEvenAtEveryEdge) {
  for (const auto [from, to] : std::vector<std::array<double, 2>>{{1 + 0x1p-11, 1},
                                                                  {1 + 0x3p-11, 1 + 0x1p-9},
                                                                  {0x1p-25, 0},
                                                                  {0x3p-25, 0x1p-23},
                                                                  {-65519, -65504},
                                                                  {-65520, -HUGE_VAL},
                                                                  {1e300, HUGE_VAL}}) {
    EXPECT_EQ(roundTo(DType::f16, from), to) << from;
  }
  EXPECT_TRUE(std::signbit(roundTo(DType::f16, -1e-30)));
  EXPECT_EQ(roundTo(DType::bf16, 257), 256);
  EXPECT_EQ(roundTo(DType::bf16, 259), 260);
  for (const DType dtype : kFloatTypes) EXPECT_TRUE(std::isnan(roundTo(dtype, NAN)));
}

}  // namespace
}  // namespace opdrift
