// Each test forges a backend's trace, so that it can say exactly what is right and what is wrong.

#include <cfloat>

#include "core/reference/reference.h"
#include "oracles/judge.h"
#include "oracles/merge.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

using Signatures = std::vector<std::string>;
const Signatures kQuiet;
constexpr double kInf = HUGE_VAL;

// A program whose last statement is the node under test, run by a perfect backend.
class Forgery {
 public:
  explicit Forgery(std::string_view body)
      : graph_(graphOf(body)), start_(startingTrace(graph_.program())) {
    trace_ = runReference(graph_, start_);
  }

  Forgery& result(Values values) { return set(trace_.entries.back().value, std::move(values)); }
  Forgery& indices(Values values) {
    trace_.entries.back().laterResults = {std::make_shared<const HostTensor>(
        HostTensor{{DType::i64, trace_.entries.back().value->type.shape}, std::move(values)})};
    return *this;
  }
  Forgery& gradient(Values values) {
    return set(trace_.entries.back().operandGradients[0], std::move(values));
  }
  Forgery& total(Values values) { return set(trace_[0].gradient, std::move(values)); }
  Forgery& strict() {
    rules_.strict = true;
    return *this;
  }
  Trace& trace() { return trace_; }
  Rules& rules() { return rules_; }

  std::vector<Finding> findings(std::vector<Run> runs) {
    std::vector<Finding> found =
        merged(Judge(rules_).findings(graph_, runs, start_, statistics_), runs);
    Judge::addEndToEnd(graph_, runs, found);
    return found;
  }
  Signatures signatures() {
    Signatures signatures;
    for (const Finding& finding : findings({{linkedInfo("cpu"), trace_}}))
      signatures.push_back(finding.signature());
    return signatures;
  }
  Index notComparable() const { return statistics_.total().notComparable; }

 private:
  Forgery& set(SharedTensor& tensor, Values values) {
    tensor = std::make_shared<const HostTensor>(HostTensor{tensor->type, std::move(values)});
    return *this;
  }

  Graph graph_;
  Trace start_;
  Trace trace_;
  Rules rules_;
  Statistics statistics_;
};

TEST(Oracle, RoundingPassesAndThirtyRoundoffsDoNot) {
  Forgery run("x = input f32[1] values=[2]\ny = acosh(x)");
  EXPECT_EQ(run.result({std::acosh(2.0) * (1 + 8 * 0x1p-24)}).signatures(), kQuiet);
  EXPECT_EQ(run.result({std::acosh(2.0) * (1 + 30 * 0x1p-24)}).signatures(),
            Signatures{"output:acosh:cpu"});
}

TEST(Oracle, SortMayOrderTiesFreelyUnlessItIsStable) {
  const auto judged = [](std::string_view stable, Values indices) {
    return Forgery(strCat("x = input f32[4] values=[5,nan,5,1]\ny = sort(x) stable=", stable))
        .indices(std::move(indices))
        .signatures();
  };
  const Signatures wrong{"output:sort:cpu"};
  EXPECT_EQ(judged("true", {3, 0, 2, 1}), kQuiet);
  EXPECT_EQ(judged("true", {3, 2, 0, 1}), wrong);
  EXPECT_EQ(judged("false", {3, 2, 0, 1}), kQuiet);
  EXPECT_EQ(judged("false", {3, 2, 2, 1}), wrong);
  EXPECT_EQ(judged("false", {0, 3, 2, 1}), wrong);
  EXPECT_EQ(judged("false", {3, 0, 4, 1}), wrong);
}

TEST(Oracle, UnsortedTopKMayTakeAnyOrderAndItsGradientMustFollow) {
  Forgery run(
      "x = input f32[4] values=[5,9,5,1] grad\ny = topk(x) k=2 sorted=false\n"
      "backward y f32[2] values=[10,20]");
  EXPECT_EQ(run.result({5, 9}).indices({2, 1}).gradient({0, 20, 10, 0}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({10, 20, 0, 0}).signatures(), Signatures{"gradient:topk:cpu"});
  // Each 5 could be among the two, but not both.
  EXPECT_NE(run.result({5, 5}).indices({2, 0}).gradient({20, 0, 10, 0}).signatures(), kQuiet);
  EXPECT_NE(run.result({9, 5}).indices({2, 1}).gradient({0, 20, 10, 0}).signatures(), kQuiet);
}

TEST(Oracle, OneOfSeveralPutsMustSurvive) {
  Forgery run(
      "x = input f32[2] values=[1,2]\nv = input f32[2] values=[10,20]\n"
      "i = input i64[2] values=[1,-1]\ny = index_put(x, v, i)");
  EXPECT_EQ(run.result({1, 10}).signatures(), kQuiet);
  EXPECT_EQ(run.result({1, 20}).signatures(), kQuiet);
  EXPECT_EQ(run.result({1, 2}).signatures(), Signatures{"output:index_put:cpu"});
  EXPECT_EQ(run.result({1, 30}).signatures(), Signatures{"output:index_put:cpu"});
}

TEST(Oracle, SafeSoftmaxGivesZerosOnlyForAWhollyMaskedLane) {
  Forgery run("x = input f32[2,2] values=[-inf,-inf,-inf,3]\ny = safe_softmax(x) dim=1");
  const Signatures wrong{"output:safe_softmax:cpu"};
  EXPECT_EQ(run.result({0, 0, 0, 1}).signatures(), kQuiet);
  EXPECT_EQ(run.result({NAN, NAN, 0, 1}).signatures(), wrong);
  EXPECT_EQ(run.result({0, 0, 0, 0}).signatures(), wrong);
}

TEST(Oracle, ANanMayNotBecomeANumberNorALimitANan) {
  const auto isReported = [](std::string_view body, Values result) {
    return !Forgery(body).result(std::move(result)).signatures().empty();
  };
  EXPECT_TRUE(isReported("x = input f32[1] values=[-inf]\ny = silu(x)", {NAN}));
  EXPECT_TRUE(isReported("x = input f32[1] values=[1]\ny = logit(x)", {NAN}));
  EXPECT_TRUE(
      isReported("x = input f32[2] values=[inf,1]\ny = linalg_vector_norm(x) dim=[0]", {NAN}));
  EXPECT_TRUE(isReported(
      "x = input f32[1,1,2,2] fill=constant(nan)\ng = input f32[1,1,1,2] values=[0.1,0.2]\n"
      "y = grid_sample(x, g) align_corners=false",
      {0}));
  EXPECT_TRUE(
      isReported("q = input f32[1,1,1] values=[1]\nv = input f32[1,1,1] values=[nan]\n"
                 "y = scaled_dot_product_attention(q, q, v) scale=1",
                 {0}));
  EXPECT_FALSE(
      Forgery("x = input f32[1] values=[inf] grad\ny = tanh(x)\nbackward y f32[1] values=[1]")
          .gradient({NAN})
          .signatures()
          .empty());
}

TEST(Oracle, AWholeQuotientMayNotBeOffByOne) {
  for (const char* op : {"floor_divide", "div_floor", "div_trunc"}) {
    Forgery run(
        strCat("x = input bf16[1] values=[400]\nb = input bf16[1] values=[2]\ny = ", op, "(x, b)"));
    EXPECT_EQ(run.result({200}).signatures(), kQuiet);
    EXPECT_EQ(run.result({199}).signatures().size(), 1) << op;
  }
}

TEST(Oracle, WhatIsNotProvenDoesNotAgree) {
  for (const auto& [body, result] : std::vector<std::pair<std::string, Values>>{
           // An infinity times a weight that may be zero.
           {"x = input f32[1,1,2] values=[inf,1]\ny = upsample_linear1d(x) size=2", {kInf, NAN}},
           {"x = input i64[1] values=[1152921504606846976]\ny = flip(x) dims=[0]", {0x1p60}},
           // The bound is wider than the value.
           {"x = input f32[3] values=[1e6,0.01,-1e6]\ny = sum(x) dim=[0]", {0}}}) {
    Forgery run(body);
    EXPECT_EQ(run.result(result).signatures(), kQuiet) << body;
    EXPECT_EQ(run.notComparable(), 1) << body;
  }
}

TEST(Oracle, ALossIsAKindOfItsOwn) {
  Forgery run("x = input f32[2] values=[1,2]\nt = input f32[2] values=[0,0]\ny = mse_loss(x, t)");
  EXPECT_EQ(run.result({2.5}).signatures(), kQuiet);
  EXPECT_EQ(run.result({2.501}).signatures(), Signatures{"loss:mse_loss:cpu"});
}

TEST(Oracle, OneNanExcusesNoOtherElement) {
  Forgery run("x = input f32[3] values=[nan,inf,1]\ny = elu(x)");
  const Signatures wrong{"output:elu:cpu"};
  EXPECT_EQ(run.result({NAN, kInf, 1}).signatures(), kQuiet);
  EXPECT_EQ(run.result({0, kInf, 1}).signatures(), wrong);
  EXPECT_EQ(run.result({NAN, -kInf, 1}).signatures(), wrong);
  EXPECT_EQ(run.result({NAN, FLT_MAX, 1}).signatures(), wrong);
  EXPECT_EQ(run.result({NAN, kInf, NAN}).signatures(), wrong);
  EXPECT_EQ(run.result({NAN, kInf, 1.01}).signatures(), wrong);
}

TEST(Oracle, AnyTiedIndexIsRightAndTheGradientMustFollowIt) {
  Forgery run(
      "x = input f32[1,1,3] values=[5,5,1] grad\ny = max_pool2d(x) kernel=[1,3]\nbackward y "
      "f32[1,1,1] values=[2]");
  EXPECT_EQ(run.indices({0}).gradient({2, 0, 0}).signatures(), kQuiet);
  EXPECT_EQ(run.indices({1}).gradient({0, 2, 0}).signatures(), kQuiet);
  EXPECT_EQ(run.indices({1}).gradient({2, 0, 0}).signatures(),
            Signatures{"gradient:max_pool2d:cpu"});
  EXPECT_EQ(run.indices({2}).signatures(), Signatures{"output:max_pool2d:cpu"});
}

TEST(Oracle, AKinkTakesAnyOneSlopeBetweenItsSides) {
  Forgery run("x = input f32[2] values=[0,0] grad\ny = relu(x)\nbackward y f32[2] values=[1,2]");
  const Signatures wrong{"gradient:relu:cpu"};
  EXPECT_EQ(run.gradient({0, 0}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({0.25, 0.5}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({1, 0}).signatures(), wrong);
  EXPECT_EQ(run.gradient({1.5, 3}).signatures(), wrong);
  Forgery smooth("x = input f32[1] values=[0] grad\ny = elu(x)\nbackward y f32[1] values=[1]");
  EXPECT_EQ(smooth.gradient({0.5}).signatures(), Signatures{"gradient:elu:cpu"});
}

TEST(Oracle, OneSideOfAKinkMayOverflow) {
  Forgery run(
      "x = input f32[2] values=[0,0] grad\ny = elu(x) scale=2 alpha=0.25\nbackward y f32[2] "
      "values=[1,3e38]");
  EXPECT_EQ(run.gradient({2, kInf}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({0.5, 1.5e38}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({0.5, kInf}).signatures(), Signatures{"gradient:elu:cpu"});
}

TEST(Oracle, AJumpTakesEitherSideAndBackwardTheSame) {
  Forgery run(
      "x = input f32[1,1,1,2] values=[1,2] grad\ny = upsample_nearest2d(x) size=[1,6]\nbackward y "
      "f32[1,1,1,6] fill=constant(1)");
  EXPECT_EQ(run.result({1, 1, 1, 2, 2, 2}).gradient({3, 3}).signatures(), kQuiet);
  EXPECT_EQ(run.result({1, 1, 1, 1, 2, 2}).gradient({4, 2}).signatures(), kQuiet);
  EXPECT_EQ(run.gradient({3, 3}).signatures(), Signatures{"gradient:upsample_nearest2d:cpu"});
  EXPECT_EQ(run.result({1, 1, 2, 2, 2, 2}).signatures(),
            Signatures{"output:upsample_nearest2d:cpu"});
}

TEST(Oracle, ADisputedShortcutIsAFindingOnlyWhenStrict) {
  Forgery run("x = input f32[1,1,1,2] values=[1,2]\ny = upsample_nearest2d(x) scale=[1,2.05]");
  EXPECT_EQ(run.result({1, 1, 2, 2}).signatures(), kQuiet);
  EXPECT_EQ(run.strict().signatures(), Signatures{"output:upsample_nearest2d:cpu"});
}

TEST(Oracle, OverflowInsideIsCountedAndIsAFindingOnlyWhenStrict) {
  Forgery run("x = input f32[1,1,2] values=[3e38,3e38]\ny = avg_pool2d(x) kernel=[1,2]");
  EXPECT_EQ(run.result({kInf}).signatures(), kQuiet);
  EXPECT_EQ(run.notComparable(), 1);
  EXPECT_EQ(run.strict().signatures(), Signatures{"output:avg_pool2d:cpu"});
  Forgery stable("x = input f32[2] values=[3e38,3e38]\ny = softmax(x) dim=0");
  EXPECT_EQ(stable.result({NAN, NAN}).signatures(), Signatures{"output:softmax:cpu"});
}

TEST(Oracle, TermsThatCancelWithinASampleMayOverflowAcrossSamples) {
  Forgery run(
      "x = input f32[4,2] fill=constant(0)\nt = input f32[4,2] fill=constant(1)\n"
      "w = input f32[2] values=[2e38,-2e38]\ny = cross_entropy(x, t, w) reduction=sum");
  EXPECT_EQ(run.result({kInf}).signatures(), kQuiet);
  EXPECT_EQ(run.notComparable(), 1);
}

TEST(Oracle, ABiasMayOverflowWithTermsThatCancelOrThatAnInfinityHides) {
  const auto addmm = [](const std::string& bias, const std::string& left) {
    return Forgery(strCat("x = input f32[] values=[", bias, "]\na = input f32[1,2] values=[", left,
                          "]\nb = input f32[2,1] fill=constant(1)\ny = addmm(x, a, b)"));
  };
  Forgery hidden = addmm("-3e38", "-1e38,inf");
  EXPECT_EQ(hidden.result({NAN}).signatures(), kQuiet);
  EXPECT_EQ(hidden.notComparable(), 1);
  EXPECT_EQ(addmm("3e38", "1e38,-1e38").result({kInf}).signatures(), kQuiet);
  const Signatures wrong{"output:addmm:cpu"};
  EXPECT_EQ(addmm("-2e38", "-1e38,inf").result({NAN}).signatures(), wrong);
  EXPECT_EQ(addmm("1e38", "1e38,-1e38").result({kInf}).signatures(), wrong);
}

TEST(Oracle, ADivisorPastFloat16IsOverflowInside) {
  const auto withDivisor = [](int divisor) {
    return Forgery(
        strCat("x = input f16[1,1,1] values=[1] grad\ny = avg_pool2d(x) kernel=1 divisor_override=",
               divisor, "\nbackward y f16[1,1,1] values=[100]"));
  };
  Forgery past = withDivisor(70000);
  EXPECT_EQ(past.gradient({0}).signatures(), kQuiet);
  EXPECT_EQ(past.notComparable(), 1);
  EXPECT_EQ(withDivisor(60000).gradient({0}).signatures(), Signatures{"gradient:avg_pool2d:cpu"});
}

TEST(Oracle, AResultPastTheLargestNumberMustBeInfinite) {
  Forgery run("x = input f16[1] values=[300]\ny = mul(x, x)");
  EXPECT_EQ(run.result({kInf}).signatures(), kQuiet);
  EXPECT_EQ(run.result({65504}).signatures(), Signatures{"output:mul:cpu"});
}

TEST(Oracle, ASumKeptInHalfPrecisionIsAFinding) {
  Forgery run("x = input bf16[1,600] fill=constant(1)\ny = linear(x, x)");
  EXPECT_EQ(run.result({600}).signatures(), kQuiet);
  EXPECT_EQ(run.result({256}).signatures(), Signatures{"output:linear:cpu"});
}

TEST(Oracle, OnlyTheFirstWrongNodeIsBlamed) {
  Forgery run("x = input f32[1] values=[1]\nv = relu(x)\ny = elu(v)");
  run.trace()[1].value = std::make_shared<const HostTensor>(HostTensor{{DType::f32, {1}}, {7}});
  EXPECT_EQ(run.result({7}).signatures(), Signatures{"output:relu:cpu"});
}

TEST(Oracle, AGradientIsTheSumOfItsParts) {
  Forgery run("x = input f32[1] values=[3] grad\ny = mul(x, x)\nbackward y f32[1] values=[1]");
  EXPECT_EQ(run.total({6}).signatures(), kQuiet);
  EXPECT_EQ(run.total({3}).signatures(), Signatures{"gradient:add:cpu"});
}

TEST(Oracle, AWrongTypeOrAMissingGradientIsAFinding) {
  const std::string_view body =
      "x = input f32[2] values=[1,2] grad\ny = relu(x)\nbackward y f32[2] values=[1,1]";
  Forgery shape(body);
  shape.trace()[1].value = std::make_shared<const HostTensor>(HostTensor{{DType::f32, {1}}, {1}});
  EXPECT_EQ(shape.signatures(), Signatures{"output:relu:cpu"});
  Forgery missing(body);
  missing.trace()[1].operandGradients[0] = missing.trace()[0].gradient = nullptr;
  EXPECT_EQ(missing.signatures(), Signatures{"gradient:relu:cpu"});
}

TEST(Oracle, AnUnsupportedDTypeIsCountedAndARefusalIsAFinding) {
  Forgery run("x = input f16[1] values=[1]\ny = relu(x)");
  run.trace()[1].value = nullptr;
  run.trace().failure = {Failure::Cause::unsupported, 1, Phase::forward, "not implemented"};
  EXPECT_EQ(run.signatures(), kQuiet);
  EXPECT_EQ(run.notComparable(), 1);
  run.trace().failure = {Failure::Cause::refused, 1, Phase::forward, "no"};
  EXPECT_EQ(run.signatures(), Signatures{"error:relu:cpu"});
}

TEST(Oracle, TheVerdictSaysWhichSideIsWrong) {
  Forgery run("x = input f32[1] values=[1]\ny = relu(x)");
  const Trace right = run.trace();
  const Trace wrong = run.result({2}).trace();
  const std::vector<Finding> one =
      run.findings({{linkedInfo("cpu"), right}, {linkedInfo("cuda"), wrong}});
  ASSERT_EQ(one.size(), 1);
  EXPECT_EQ(one[0].signature(), "output:relu:cuda");
  EXPECT_EQ(one[0].right, Signatures{"cpu"});
  EXPECT_EQ(one[0].endToEnd.value_or(EndToEnd{}).output, 1);
  const std::vector<Finding> both =
      run.findings({{linkedInfo("cpu"), wrong}, {linkedInfo("cuda"), wrong}});
  ASSERT_EQ(both.size(), 1);
  EXPECT_EQ(both[0].signature(), "output:relu:cpu");
  EXPECT_EQ(both[0].alsoWrong, Signatures{"cuda"});
}

TEST(Oracle, ToleranceAddsTheEndToEndRule) {
  Forgery run("x = input bf16[1] values=[33]\ny = mul(x, x)");
  EXPECT_EQ(run.result({1088}).signatures(), kQuiet);
  run.rules().tolerance = 2;
  EXPECT_EQ(run.signatures(), kQuiet);
  run.rules().tolerance = 0.1;
  EXPECT_EQ(run.signatures(), Signatures{"output:mul:cpu:tolerance"});
}

TEST(Oracles, OnlyCudaMayOverflowBeforeItScalesAQuotient) {
  Forgery forgery(
      "x = input f64[] values=[1]\nb = input f64[] values=[5]\nc = input f64[] "
      "values=[2.2250738585072014e-308]\ny = addcdiv(x, b, c) value=0.5");
  const Trace trace = forgery.result({kInf}).trace();
  EXPECT_TRUE(forgery.findings({{linkedInfo("cuda"), trace}}).empty());
  EXPECT_EQ(forgery.findings({{linkedInfo("cpu"), trace}}).size(), 1);
}

TEST(Oracles, ALongHalfScanOnCudaMayStallButNotVanish) {
  const auto isQuiet = [](auto partialSum) {
    Forgery forgery("x = input bf16[2000] fill=constant(1)\ny = cumsum(x) dim=0");
    Values sums(2000);
    for (Index i = 0; i < 2000; ++i) sums[i] = partialSum(static_cast<double>(i + 1));
    return forgery.findings({{linkedInfo("cuda"), forgery.result(sums).trace()}}).empty();
  };
  EXPECT_TRUE(isQuiet([](double count) { return std::min(count, 256.0); }));
  EXPECT_FALSE(
      isQuiet([](double count) { return count < 1024 ? roundTo(DType::bf16, count) : 0; }));
}

TEST(Oracles, BackendsThatAreWrongInDifferentWaysGetAFindingEach) {
  Forgery forgery("x = input f32[2] values=[1,2]\ny = relu(x)");
  const Trace first = forgery.result({1, 3}).trace();
  const Trace second = forgery.result({1, 4}).trace();
  EXPECT_EQ(forgery.findings({{linkedInfo("cpu"), first}, {linkedInfo("cuda"), first}}).size(), 1);
  const std::vector<Finding> both =
      forgery.findings({{linkedInfo("cpu"), first}, {linkedInfo("cuda"), second}});
  ASSERT_EQ(both.size(), 2);
  EXPECT_TRUE(both[0].right.empty() && both[1].right.empty());
}

}  // namespace
}  // namespace opdrift
