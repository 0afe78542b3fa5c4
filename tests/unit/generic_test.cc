#include "core/generate/generic/sample.h"
#include "core/lower/generic_call.h"
#include "core/ops/generic/operators.h"
#include "oracles/known/issues.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

std::string refusalOfCall(std::string_view call) {
  return refusalOf([&] {
    graphOf(strCat("x = input f32[2,2] fill=constant(1) grad\ni = input i64[1] values=[0]\ny = ",
                   call));
  });
}

TEST(Generic, EveryOperatorIsDrawnAndReadsBackAsItWasWritten) {
  const GeneratorConfig config;
  Rng rng(1);
  ASSERT_GT(genericOperators().size(), 1000U);
  for (const GenericOperator& op : genericOperators()) {
    for (int round = 0; round < 8 && op.isSampled(); ++round) {
      const std::optional<Graph> graph = generateGenericCall(op, config, rng);
      ASSERT_TRUE(graph) << op.name;
      const std::string text = print(graph->program());
      ASSERT_TRUE(text.starts_with("opdrift 2\n"));
      ASSERT_EQ(print(Graph(parse(text)).program()), text);
    }
  }
}

TEST(Generic, ADamagedCallIsRefusedOrCanBeLowered) {
  GeneratorConfig config;
  Rng rng(2);
  int accepted = 0;
  for (int round = 0; round < 6000; ++round) {
    config.capabilities.compiles = round % 4 == 0;
    const std::string text = damaged(print(generateGenericCall(config, rng)->program()), rng);
    accepted += refusalOf([&] {
                  const Graph graph(parse(text));
                  if (graph[graph.lastNode()].isGeneric())
                    lowerGenericCalls(graph, CallStyle::asWritten, "cpu");
                }) == "accepted";
  }
  EXPECT_GT(accepted, 100);
}

TEST(Generic, AMistakeInACallIsNamed) {
  const std::vector<std::pair<std::string_view, std::string_view>> mistakes{
      {"aten.linalg_dett(A=x)", "did you mean 'linalg_det'"},
      {"aten.add(self=x, other=x)", "aten.add.Tensor"},
      {"linalg_det(x)", "aten.linalg_det(A=x)"},
      {"aten.linalg_det(x)", "as in self=x"},
      {"aten.linalg_det(self=x)", "has no argument 'self'"},
      {"aten.sum(self=x) dim=[0]", "aten.sum.dim_IntList"},
      {"aten.cat(tensors=[x], dim=1)", "go after the ')'"},
      {"aten.sin_(self=x)", "via=inplace"},
      {"aten.sin.out(self=x)", "via=out"},
      {"aten.kthvalue(self=x)", "needs the argument k"},
      {"aten.kthvalue(self=x) k=0.5", "k must be a whole number"},
      {"aten.cat(tensors=x)", "is a list"},
      {"aten.cat(tensors=[None, x])", "cannot hold None"},
      {"aten.sin(self=conj(x))", "conj takes a complex operand"},
      {"aten.sin(self=complex(x, i))", "two tensors of one shape"},
      {"aten.sin(self=x) check=forward", "must be f64"},
      {"aten.sin(self=x) via=backward", "cannot be called via=backward"},
      {"sin(x) check=forward", "is for a generic call"},
      {"aten.sin(self=x)\nz = relu(y)", "only another generic call"},
      {"aten.sort(self=x)\nz = aten.sin(self=y)", "must return one tensor"},
      {"aten.index.Tensor(self=x, indices=[None, i])", "accepted"},
  };
  for (const auto& [call, words] : mistakes)
    EXPECT_TRUE(mentions(refusalOfCall(call), words)) << call;
}

TEST(Generic, AProgramWithNoGenericCallStaysInTheFirstFormat) {
  EXPECT_TRUE(print(graphOf("x = input f32[1] values=[1]\ny = sin(x)").program())
                  .starts_with("opdrift 1\n"));
}

TEST(Generic, NoBuiltInIssueIsDroppedForASlip) {
  for (const std::string_view file : {builtInGenericIssues(), builtInOtherReleasesIssues()})
    EXPECT_EQ(parseIssuesAtHand(file).size(), parseKnownIssues(file).size());
}

TEST(Generic, EachConstraintIsOfAnOperator) {
  // Only some releases have these.
  const std::set<std::string_view> mayLack{"cholesky", "qr", "refine_names", "rename"};
  for (const std::string_view name : constrainedOperators())
    EXPECT_TRUE(findGenericOperator(name) != nullptr || mayLack.contains(name)) << name;
}

}  // namespace
}  // namespace opdrift
