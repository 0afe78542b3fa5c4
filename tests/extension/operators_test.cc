// Operators of shapes that none of ours has yet. They are in a program of their own, as every
// registered operator of the unit tests needs a seed.

#include "core/emit/script.h"
#include "core/ops/support/elementwise.h"
#include "fuzz/engine/check.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

// The mean and the spread of one row, after the normalised row itself.
struct NativeLayerNorm : BoundOp {
  double slip;

  explicit NativeLayerNorm(double error) : slip(error) {}

  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }
  Shape laterResultShape(int /*number*/, const Shape& /*first*/) const override { return {1}; }

  // For the row [1, 5].
  void forward(const Evaluation& /*node*/, ExpectedTensor& out) const override {
    out.value = {-1, 1};
  }
  void laterResult(const Evaluation& /*node*/, int number, ExpectedTensor& out) const override {
    out.value = {number == 0 ? 3 : 0.5 + slip};
  }
};

OpSchema layerNorm(std::string_view name) {
  return {.name = name,
          .family = "norm",
          .laterResults = {{"mean"}, {"rstd"}},
          .differentiable = false,
          .aten = {"native_layer_norm",
                   {"input",
                    {"normalized_shape", Shape{2}},
                    {"weight", kNone},
                    {"bias", kNone},
                    {"eps", 0.0}}}};
}

struct SameShape : BoundOp {
  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }
};

const std::array kRegistered{
    registerBinary(
        {.name = "subtract", .aten = "subtract.Tensor"},
        {.value = [](const Element& e) { return e.x - e.scalars[0] * e.other; },
         .gradient =
             [](const Element& e) { return e.operand == 0 ? e.grad : -(e.grad * e.scalars[0]); },
         .scalars = {{"alpha", 1}}}),
    registerOp<NativeLayerNorm>(layerNorm("three_results"), 0.0),
    registerOp<NativeLayerNorm>(layerNorm("third_result_differs"), 0.25),
    registerOp<SameShape>({.name = "digamma", .family = "elementwise", .hasReference = false}),
    registerOp<SameShape>(
        {.name = "other_shape", .family = "copy", .hasReference = false, .aten = "sum"}),
    registerOp<SameShape>(
        {.name = "misnamed", .family = "copy", .aten = {"elu", {"self", {"alhpa", 1}}}}),
};

class OwnOperators : public testing::Test {
 protected:
  static Graph call(std::string_view op, std::string_view more = "") {
    return graphOf(strCat("x = input f32[2] values=[1,5]", more.empty() ? "" : " grad",
                          "\ny = ", op, "(x)\n", more));
  }

  Progress progress;
  Harness harness{{.backends = {"cpu"}, .usesBuiltInIssues = false}, progress};
};

TEST_F(OwnOperators, EachOfSeveralResultsIsJudged) {
  EXPECT_TRUE(check(harness, call("three_results")).findings.empty());
  EXPECT_EQ(harness.statistics().total().comparisons, 3);
  const std::vector<Finding> findings = check(harness, call("third_result_differs")).findings;
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].part, TensorRole::laterResult);
  EXPECT_EQ(findings[0].operand, 1);
  EXPECT_TRUE(mentions(emitCpp(call("three_results"), {}), "auto [y, y_mean, y_rstd] = "));
}

TEST_F(OwnOperators, WithoutAReferenceValuesAreCountedAndTypesAreJudged) {
  EXPECT_TRUE(check(harness, call("digamma", "backward y f32[2] values=[1,1]")).findings.empty());
  EXPECT_EQ(harness.statistics().total().reasons.at("no reference"), 2);
  EXPECT_EQ(check(harness, call("other_shape")).findings.size(), 1);
}

TEST_F(OwnOperators, ABinaryOperatorsAttributesReachBothCalls) {
  const Graph graph = graphOf(
      "x = input f32[2] values=[1,5] grad\ny = subtract(x, x) alpha=3\nbackward y f32[2] "
      "values=[1,2]");
  EXPECT_TRUE(check(harness, graph).findings.empty());
  EXPECT_EQ(harness.statistics().of("subtract").comparisons, 3);
  EXPECT_TRUE(mentions(emitPython(graph, {}), "torch.subtract(x, x, alpha=3.0)"));
}

TEST_F(OwnOperators, AnArgumentThatTheSchemaLacksIsNamed) {
  EXPECT_TRUE(mentions(check(harness, call("misnamed")).unsupported, "elu with alhpa"));
}

}  // namespace
}  // namespace opdrift
