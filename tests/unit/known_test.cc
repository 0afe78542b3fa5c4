#include "oracles/known/issues.h"

#include <nlohmann/json.hpp>

#include "oracles/evidence.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

constexpr std::string_view kRelu = "x = input f32[3] values=[1,2,3]\ny = relu(x)";

std::string fileWith(std::string_view fields) {
  return strCat(
      R"({"format": 1, "issues": [{"id": "a", "op": "avg_pool2d", "kinds": ["output"], "cause": "c")",
      fields, "}]}");
}

bool isKnown(const KnownIssues& known, Finding finding, const Graph& graph) {
  known.match(finding, graph, nullptr);
  return !finding.known.empty();
}

TEST(KnownIssues, AnEntryMatchesOnlyItsOwnCondition) {
  const KnownIssues known(
      parseKnownIssues(fileWith(R"(, "backends": ["cpu"], "when": {"dtypes": ["f16"],
      "attributes": {"ceil_mode": true, "padding": 0}})")),
      "2.14.1");
  const auto matches = [&](std::string_view dtype, std::string_view attributes, FindingKind kind,
                           const char* backend) {
    const Graph graph = graphOf(strCat(
        "x = input ", dtype, "[1,4,4] fill=constant(1)\ny = avg_pool2d(x) kernel=2 ", attributes));
    return isKnown(known, {kind, "avg_pool2d", backend, "", 1}, graph);
  };
  EXPECT_TRUE(matches("f16", "ceil_mode=true", FindingKind::output, "cpu"));
  EXPECT_FALSE(matches("f32", "ceil_mode=true", FindingKind::output, "cpu"));
  EXPECT_FALSE(matches("f16", "", FindingKind::output, "cpu"));
  EXPECT_FALSE(matches("f16", "ceil_mode=true padding=1", FindingKind::output, "cpu"));
  EXPECT_FALSE(matches("f16", "ceil_mode=true", FindingKind::gradient, "cpu"));
  EXPECT_FALSE(matches("f16", "ceil_mode=true", FindingKind::output, "cuda"));
}

TEST(KnownIssues, AnAttributeThatIsGivenItsDefaultHasNotChanged) {
  const KnownIssues known(parseKnownIssues(fileWith(R"(, "when": {"changed": ["ceil_mode"]})")),
                          "2.14.1");
  for (const bool ceils : {false, true}) {
    const Graph graph = graphOf(
        strCat("x = input f32[1,4,4] fill=constant(1)\ny = avg_pool2d(x) kernel=2 ceil_mode=",
               ceils ? "true" : "false"));
    EXPECT_EQ(isKnown(known, {FindingKind::output, "avg_pool2d", "cpu", "", 1}, graph), ceils);
  }
}

TEST(KnownIssues, BuiltInEntriesNeedWhatTheirCauseNames) {
  const KnownIssues known(parseKnownIssues(builtInKnownIssues()), "2.14.1");
  const auto matches = [&](FindingKind kind, const std::string& body) {
    const Graph graph = graphOf(body);
    const ValueId node = graph.lastNode();
    return isKnown(known, {kind, strCat(graph[node].op->name), "cpu", "", node}, graph);
  };
  const std::string half = "x = input f16[1,2,2,2] fill=constant(1)\ny = ";
  const std::string transposed = half + "conv_transpose2d(x, x) invalid=attributes stride=";
  EXPECT_TRUE(matches(FindingKind::hang, transposed + "[1,2147483647]"));
  EXPECT_FALSE(matches(FindingKind::hang, transposed + "0"));
  const auto angleWith = [](int number) {
    return strCat("x = input f32[1] values=[1]\nb = input i8[1] values=[", number,
                  "]\ny = atan2(x, b)");
  };
  EXPECT_TRUE(matches(FindingKind::gradient, angleWith(12)));
  EXPECT_FALSE(matches(FindingKind::gradient, angleWith(11)));
}

TEST(KnownIssues, ACrashIsAvoidedWhenTheCotangentIsWrongToo) {
  const auto avoids = [](std::string_view when, std::string_view callOptions) {
    const KnownIssues known(
        parseKnownIssues(fileWith(strCat(R"(, "avoid": true, "when": )", when))), "2.14.1");
    const Graph graph =
        graphOf(strCat("x = input f32[1,4,4] fill=constant(1)\ny = avg_pool2d(x) ", callOptions));
    return known.riskIn(graph, "cpu") != nullptr;
  };
  const std::string corrupted = "kernel=2 via=backward invalid=gradient wrong_shape=";
  EXPECT_TRUE(avoids(R"({"backward": true})", corrupted + "[1]"));
  EXPECT_FALSE(avoids(R"({"dtypes": ["f32"]})", "kernel=0 invalid=attributes"));
}

TEST(KnownIssues, AForwardCrashIsNotExcusedByAWrongCotangent) {
  const Graph graph = graphOf(
      "x = input f32[1,4,4] fill=constant(1)\ny = avg_pool2d(x) kernel=2 via=backward "
      "invalid=gradient wrong_shape=[1]");
  const auto matches = [&](std::string_view when, TensorRole part) {
    const KnownIssues known(parseKnownIssues(fileWith(strCat(R"(, "when": )", when))), "2.14.1");
    return isKnown(known, {FindingKind::output, "avg_pool2d", "cpu", "", 1, part}, graph);
  };
  EXPECT_TRUE(matches(R"({"invalid": ["gradient"]})", TensorRole::operandGradient));
  EXPECT_FALSE(matches(R"({"invalid": ["gradient"]})", TensorRole::result));
  EXPECT_TRUE(matches("{}", TensorRole::result));
}

TEST(KnownIssues, FactsNarrowWhatIsAvoided) {
  const KnownIssues known(
      parseKnownIssues(
          R"({"format": 1, "issues": [{"id": "a", "op": ["add", "mul"], "kinds": ["crash"],
      "avoid": true, "cause": "c", "when": {"facts": ["input|other: nan", "other: strided"]}}]})"),
      "2.14.1");
  const auto avoids = [&](std::string_view other, std::string_view rest) {
    return known.riskIn(graphOf(strCat("x = input f32[2] values=[1,2]\nb = input f32[2] ", other,
                                       '\n', rest)),
                        "cpu") != nullptr;
  };
  EXPECT_TRUE(avoids("values=[1,nan] layout=sliced(0,2,0)", "y = mul(x, b)"));
  EXPECT_FALSE(avoids("values=[1,nan] layout=sliced(0,2,0)", "y = sub(x, b)"));
  EXPECT_FALSE(avoids("values=[1,nan] layout=offset(1)", "y = add(x, b)"));
  EXPECT_FALSE(avoids("values=[1,2] layout=sliced(0,2,0)", "y = add(x, b)"));
  // What another node will give is not known in time.
  EXPECT_TRUE(avoids("values=[1,2]", "c = relu(b)\ny = add(x, c)"));
  EXPECT_TRUE(mentions(
      refusalOf([] { parseKnownIssues(fileWith(R"(, "when": {"facts": ["input: strded"]})")); }),
      "did you mean 'strided'?"));
  for (const auto& [entry, advice] : std::vector<std::pair<std::string, std::string>>{
           {R"(, "when": {"facts": ["actual: strided"]})", "cannot be said of"},
           {R"(, "when": {"facts": ["input: close"]})", "cannot be said of"},
           {R"(, "avoid": true, "when": {"facts": ["actual: nan"]})", "before the node runs"},
           {R"(, "kernels": ["avx512"])", "AVX512"}}) {
    const std::string file = fileWith(entry);
    EXPECT_TRUE(mentions(refusalOf([&] { parseKnownIssues(file); }), advice));
  }
}

TEST(KnownIssues, AFactMayBoundAnAxisOrTheElements) {
  const auto holdsFor = [](std::string_view range, std::string_view shape) {
    const KnownIssues known(
        parseKnownIssues(fileWith(strCat(R"(, "when": {"facts": ["input: )", range, "\"]}"))),
        "2.14.1");
    const Graph graph =
        graphOf(strCat("x = input f32", shape, " fill=constant(1)\ny = avg_pool2d(x) kernel=1"));
    return isKnown(known, {FindingKind::output, "avg_pool2d", "cpu", "", 1}, graph);
  };
  EXPECT_TRUE(holdsFor("axis=4..5", "[1,5,9]"));
  EXPECT_FALSE(holdsFor("axis=4..5", "[2,3,6]"));
  EXPECT_TRUE(holdsFor("elements=36..", "[2,3,6]"));
  EXPECT_FALSE(holdsFor("elements=37..", "[2,3,6]"));
  for (const char* range : {"axis=5", "axis=5..4", "axis=a..b", "axis=..4", "axes=1..2"})
    EXPECT_NE(refusalOf([&] { holdsFor(range, "[1,1,1]"); }), "accepted") << range;
}

TEST(KnownIssues, AnEntryForAnyOperatorNeedsAnotherCondition) {
  const auto forAny = [](std::string_view when) {
    return parseKnownIssues(strCat(
        R"({"format": 1, "issues": [{"id": "a", "op": "*", "kinds": ["gradient"], "cause": "c",
        "when": )",
        when, "}]}"));
  };
  EXPECT_TRUE(mentions(refusalOf([&] { forAny("{}"); }), "needs"));
  const KnownIssues known(forAny(R"({"later_via": ["detached"]})"), "2.14.1");
  const auto matches = [&](std::string_view nodes) {
    const Graph graph = graphOf(strCat("x = input f32[2] values=[1,2]\n", nodes));
    return isKnown(known, {FindingKind::gradient, "sin", "cpu", "", 1}, graph);
  };
  EXPECT_TRUE(matches("y = sin(x)\nz = cos(y) via=detached"));
  EXPECT_FALSE(matches("y = sin(x)\nz = cos(y) via=inplace"));
  EXPECT_FALSE(matches("y = sin(x) via=detached\nz = cos(y)"));
}

TEST(KnownIssues, AnEntryAppliesOnlyToItsReleases) {
  const auto issues =
      parseKnownIssues(fileWith(R"(, "first_release": "2.4.0", "last_release": "2.10")"));
  for (const char* release : {"2.4.0", "2.9.1", "2.10.1"})
    EXPECT_EQ(KnownIssues(issues, release).all().size(), 1) << release;
  for (const char* release : {"2.3.1", "2.11.0"})
    EXPECT_EQ(KnownIssues(issues, release).all().size(), 0) << release;
}

TEST(KnownIssues, AMistakeThatWouldWidenAnEntryIsRefused) {
  const auto refusal = [](const std::string& text) {
    return refusalOf([&] { parseKnownIssues(text); });
  };
  EXPECT_TRUE(mentions(refusal(fileWith(R"(, "when": {"dtype": ["f16"]})")),
                       "issue 1: \"when\" has no key 'dtype'; did you mean 'dtypes'?"));
  EXPECT_TRUE(mentions(refusal(fileWith(R"(, "when": {"attributes": {"ceil": true}})")),
                       "no attribute 'ceil'"));
  EXPECT_TRUE(mentions(refusal(fileWith(R"(, "avoid": true, "when": {"at_nan": true})")),
                       "before the node runs"));
  EXPECT_TRUE(mentions(refusal(fileWith(R"(, "when": {"dtypes": []})")), "is empty"));
  EXPECT_TRUE(mentions(refusal(R"({"format": 3})"), "in format 3"));
  EXPECT_TRUE(mentions(refusal("{\n\"format\": 1,"), "line 2"));
  EXPECT_TRUE(mentions(refusal(std::string(100000, '[')), "nested too deeply"));
}

TEST(KnownIssues, EveryTraitOfFormat1StillLoads) {
  for (const auto& [op, traits] : std::map<std::string, std::string>{
           {"conv_transpose2d",
            "window_of_padding_alone dilated_unit_kernel kernel_outgrows_plane strided_unit_kernel "
            "stride_outgrows_row grouped strided strided_single_column deep_single_column"},
           {"max_pool1d", "window_of_padding_alone"},
           {"adaptive_avg_pool2d", "long_window"},
           {"nll_loss", "ignores_every_16th_target"},
           {"addr", "odd_depth"},
           {"int_mm", "odd_stride"},
           {"index_add", "index_is_smaller"},
           {"grid_sample", "clips clips_past_edge plane_past_16_bits"},
           {"nansum", "several_axes"},
           {"fmod", "lowest_by_minus_one"},
           {"upsample_nearest1d", "position_at_pixel_edge size_hides_scale"},
           {"upsample_bicubic2d_aa",
            "one_column size_unchanged position_just_below_pixel size_hides_scale"}}) {
    const nlohmann::json entry{{"id", "a"},
                               {"op", op},
                               {"kinds", {"crash"}},
                               {"cause", "c"},
                               {"when", {{"traits", split(traits, ' ')}}}};
    const nlohmann::json file{{"format", 1}, {"issues", {entry}}};
    EXPECT_EQ(refusalOf([&] { parseKnownIssues(file.dump()); }), "accepted") << op;
  }
}

// Its three elements should be 1, 2 and 3.
Finding wrongRelu(const Values& actual) {
  ExpectedTensor expected;
  expected.reset(3);
  expected.value = {1, 2, 3};
  const Precision precision(DType::f32, false, false);
  Finding finding{FindingKind::output, "relu", "cpu", "", 1};
  finding.worst = worstOf(expected, {{DType::f32, {3}}, actual},
                          compare(expected, actual, precision), precision, "cpu");
  return finding;
}

KnownIssues reluIssues(const std::vector<std::string>& symptoms) {
  nlohmann::json issues;
  for (const std::string& symptom : symptoms) {
    issues.push_back({{"id", symptom},
                      {"op", "relu"},
                      {"kinds", {"output"}},
                      {"cause", "c"},
                      {"symptom", symptom},
                      {"program", {programOf(kRelu)}}});
  }
  return {parseKnownIssues(nlohmann::json{{"format", 2}, {"issues", issues}}.dump()), "2.14.1"};
}

TEST(KnownIssues, AnEntryExcusesOnlyTheElementsThatItExplains) {
  const Graph graph = graphOf(kRelu);
  const KnownIssues known = reluIssues({"isnan(actual)"});
  EXPECT_TRUE(isKnown(known, wrongRelu({NAN, 2, NAN}), graph));
  Finding mixed = wrongRelu({NAN, 2, 4});
  known.match(mixed, graph, nullptr);
  EXPECT_EQ(mixed.known, "");
  EXPECT_EQ(mixed.worst->position, Shape{2});
  EXPECT_EQ(mixed.actual(), 4);
  EXPECT_TRUE(isKnown(reluIssues({"isnan(actual)", "error == 1"}), wrongRelu({NAN, 2, 4}), graph));
}

TEST(KnownIssues, AMovedValueKeepsTheSumAndZerosDoNot) {
  const KnownIssues known = reluIssues({"keeps_sum"});
  EXPECT_TRUE(isKnown(known, wrongRelu({3, 0, 3}), graphOf(kRelu)));
  EXPECT_FALSE(isKnown(known, wrongRelu({0, 0, 0}), graphOf(kRelu)));
}

TEST(KnownIssues, AnEntryWhoseWitnessPassesExcusesNothing) {
  KnownIssues known = reluIssues({"isnan(actual)"});
  known.activateBy([](const KnownIssue&, std::string_view) { return false; });
  EXPECT_FALSE(isKnown(known, wrongRelu({NAN, 2, 3}), graphOf(kRelu)));
}

TEST(KnownIssues, ADamagedFileIsReadOrRefused) {
  int refused = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    Rng rng(seed);
    const std::string text = damaged(std::string(builtInKnownIssues()), rng);
    refused += refusalOf([&] { parseKnownIssues(text); }) != "accepted" ? 1 : 0;
  }
  EXPECT_GT(refused, 300);
  EXPECT_LT(refused, 1000);
}

}  // namespace
}  // namespace opdrift
