#include "core/base/simd.h"

#include "core/generate/builder.h"
#include "core/ir/print.h"
#include "core/numerics/exponential.h"
#include "core/ops/support/separable.h"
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
  const InstructionSet widest = instructionSet;
  if (widest == InstructionSet::baseline) GTEST_SKIP() << "this processor has only the plain code";
  const GeneratorConfig generator;
  for (int seed = 0; seed < 600; ++seed) {
    Rng rng(seed);
    const Graph graph = generate(generator, rng);
    const std::string wide = everythingIn(graph);
    for (const InstructionSet each : {InstructionSet::baseline, InstructionSet::avx2}) {
      if (each == widest) continue;
      instructionSet = each;
      const std::string narrow = everythingIn(graph);
      instructionSet = widest;
      ASSERT_TRUE(wide == narrow) << print(graph.program());
    }
  }
}

double ulpsBetween(double value, long double exact) {
  const double size = std::abs(static_cast<double>(exact));
  return static_cast<double>(std::abs(value - exact) / (std::nextafter(size, HUGE_VAL) - size));
}

TEST(Exponential, IsWithinTwoUlps) {
  Rng rng(1);
  for (int tries = 0; tries < 200000; ++tries) {
    const double x = (rng.unit() * 1454 - 745) * rng.oneOf({1.0, 0.06, 0.002, 1e-9, 1e-310});
    ASSERT_LE(ulpsBetween(Exponential(x).exp(), std::exp(static_cast<long double>(x))), 2) << x;
    ASSERT_LE(ulpsBetween(Exponential(x).expm1(), std::expm1(static_cast<long double>(x))), 2) << x;
  }
}

TEST(Exponential, HasTheLibrarysValuesAtTheEdges) {
  for (const double x :
       {0.0, -0.0, 709.79, -745.2, 1e308, -1e308, HUGE_VAL, -HUGE_VAL, double{NAN}}) {
    EXPECT_EQ(formatReal(Exponential(x).exp()), formatReal(std::exp(x))) << x;
    EXPECT_EQ(formatReal(Exponential(x).expm1()), formatReal(std::expm1(x))) << x;
  }
  EXPECT_TRUE(std::isfinite(Exponential(709.78).expm1()));
}

TEST(SeparableMaps, CarryTheErrorOfEachWeightInEveryDType) {
  for (const DType dtype : kFloatTypes) {
    const Precision precision(dtype, false, false);
    const auto errorWith = [&](double slip) {
      const AxisMap map{2, 1, {{0, 0, 0.3, slip}, {0, 1, -0.7, slip}}};
      ExpectedTensor out;
      out.reset(1);
      applyMaps({map, map}, {1, -1, 1, 1}, precision, out);
      return out.error[0];
    };
    // Each axis has two weights whose sizes add up to one.
    const double slip = precision.workRoundoff / 8;
    EXPECT_NEAR((errorWith(slip) - errorWith(0)) / slip, 4, 1e-3) << info(dtype).name;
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
