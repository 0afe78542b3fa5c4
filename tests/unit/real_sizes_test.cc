// What the bounds see on the layers of real models: LibTorch's own result passes, and fails once
// it is scaled a little.

#include "core/generate/builder.h"
#include "fuzz/engine/harness.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

constexpr int kResult = -1;

struct Layer {
  std::string name;
  std::vector<std::string> shapes;  // Of the operands.
  std::string call;
  int part = kResult;  // Or the operand whose gradient is spoilt.
};

const std::vector<Layer> kLayers{
    {"mm", {"[16,4096]", "[4096,16]"}, "mm(x0, x1)"},
    {"linear", {"[16,4096]", "[16,4096]"}, "linear(x0, x1)"},
    {"linear_weight", {"[4096,16]", "[16,16]"}, "linear(x0, x1)", 1},
    {"conv2d", {"[1,256,7,7]", "[16,256,3,3]"}, "conv2d(x0, x1) padding=1"},
    {"conv2d_weight", {"[32,4,14,14]", "[8,4,3,3]"}, "conv2d(x0, x1) padding=1", 1},
    {"conv2d_bias", {"[32,2,14,14]", "[16,2,1,1]", "[16]"}, "conv2d(x0, x1, x2)", 2},
    {"sum", {"[4096]"}, "sum(x0) dim=[0]"},
    {"mean", {"[8,16384]"}, "mean(x0) dim=[1]"},
    {"layer_norm_weight", {"[1024,64]", "[64]"}, "layer_norm(x0, x1) normalized_shape=[64]", 1},
    {"batch_norm", {"[8,2,56,56]"}, "batch_norm(x0)"},
    {"attention_query",
     {"[1,1,64,64]", "[1,1,64,64]", "[1,1,64,64]"},
     "scaled_dot_product_attention(x0, x1, x2) scale=0.125",
     0},
    {"attention_key",
     {"[1,1,64,64]", "[1,1,64,64]", "[1,1,64,64]"},
     "scaled_dot_product_attention(x0, x1, x2) scale=0.125",
     1},
};

Graph graphOf(const Layer& layer, std::string_view dtype, std::string_view fill) {
  std::string body;
  for (int k = 0; const std::string& shape : layer.shapes) {
    body += strCat('x', k, " = input ", dtype, shape, " fill=", fill, " seed=", k + 1,
                   k == layer.part ? " grad\n" : "\n");
    ++k;
  }
  body += "y = " + layer.call;
  if (layer.part == kResult) return opdrift::graphOf(body);
  const Graph forward = opdrift::graphOf(body);
  return opdrift::graphOf(strCat(body, "\nbackward y ", toString(forward[forward.lastNode()].type),
                                 " fill=", fill, " seed=9"));
}

void expectSeen(const Layer& layer, std::string_view dtype, std::string_view fill, double error) {
  SCOPED_TRACE(strCat(layer.name, ' ', dtype, ' ', fill));
  const Graph graph = graphOf(layer, dtype, fill);
  Progress progress;
  const Verdict stock =
      Harness({.backends = {"cpu"}, .usesBuiltInIssues = false}, progress).checkOnce(graph);
  ASSERT_TRUE(stock.findings.empty());
  for (const double factor : {1 + error, 1 - error, 0.0}) {
    std::vector<opdrift::Run> runs = stock.runs;
    Trace::Entry& entry = runs[0].trace[graph.lastNode()];
    SharedTensor& tensor = layer.part == kResult ? entry.value : entry.operandGradients[layer.part];
    HostTensor scaled = *tensor;
    for (double& value : scaled.values) value = roundTo(scaled.type.dtype, value * factor);
    tensor = std::make_shared<const HostTensor>(std::move(scaled));
    Statistics statistics;
    EXPECT_EQ(Judge({}).findings(graph, runs, startingTrace(graph.program()), statistics).size(), 1)
        << factor;
  }
}

TEST(RealSizes, ASmallRelativeErrorIsReportedOnRandomData) {
  for (const Layer& layer : kLayers) {
    expectSeen(layer, "f32", "uniform(-1,1)", 0.001);
    expectSeen(layer, "f16", "uniform(-1,1)", 0.1);
    expectSeen(layer, "bf16", "uniform(-1,1)", 0.5);
  }
}

TEST(RealSizes, OnWholeNumbersAFewUlpsAre) {
  for (const Layer& layer : std::span(kLayers).first(7))
    expectSeen(layer, "f32", "integers(0,3)", 1e-6);
}

// The number of findings once the last element of the result is scaled.
std::size_t findingsIfLastIsScaled(std::string_view body, double factor) {
  const Graph graph = opdrift::graphOf(body);
  Progress progress;
  std::vector<opdrift::Run> runs =
      Harness({.backends = {"cpu"}, .usesBuiltInIssues = false}, progress).checkOnce(graph).runs;
  SharedTensor& result = runs[0].trace[graph.lastNode()].value;
  HostTensor scaled = *result;
  scaled.values.back() = roundTo(scaled.type.dtype, scaled.values.back() * factor);
  result = std::make_shared<const HostTensor>(std::move(scaled));
  Statistics statistics;
  return Judge({}).findings(graph, runs, startingTrace(graph.program()), statistics).size();
}

TEST(RealSizes, AnExtremeElementHidesNoErrorBesideIt) {
  for (const std::string_view body : {
           "x = input f32[2,16384] fill=uniform(-1,1) seed=1 patch=[0:1e30]\ny = sum(x) dim=[1]",
           "x = input f32[2,5932] fill=uniform(-2,2) seed=1 patch=[0:1e9]\n"
           "y = layer_norm(x) normalized_shape=[5932]",
           "x = input f64[] values=[0]\nleft = input f64[2] values=[5e-324,1e-300]\n"
           "right = input f64[1] values=[8e124]\ny = addr(x, left, right) alpha=2.9",
       }) {
    EXPECT_EQ(findingsIfLastIsScaled(body, 1), 0) << body;
    EXPECT_EQ(findingsIfLastIsScaled(body, 1.01), 1) << body;
  }
}

TEST(RealSizes, LayersPassTheGrainSizeAndRunOnThreads) {
  constexpr Index kGrainSize = 32768;
  GeneratorConfig generator;
  generator.selectOperators("conv2d,scaled_dot_product_attention,softmax");
  std::map<std::string, int> met;
  for (int seed = 0; seed < 600; ++seed) {
    const std::optional<Graph> graph = generateLayer(generator, Rng(seed));
    if (!graph) continue;
    const ValueId node = graph->lastNode();
    const TensorType& input = (*graph)[graph->operandIds(node)[0]].type;
    const std::string_view op = (*graph)[node].op->name;
    if (input.elements() > kGrainSize && graph->threads() > 1) ++met["split among threads"];
    if (op == "conv2d" && std::min(input.size(1), (*graph)[node].type.size(1)) >= 32) ++met["wide"];
    if (op == "softmax" && input.rank() > 0 && input.size(-1) > 4096) ++met["long row"];
    if (op.starts_with("scaled") && std::min(input.size(-1), input.size(-2)) >= 16)
      ++met["attention"];
  }
  EXPECT_EQ(met.size(), 4);
  for (const auto& [what, count] : met) EXPECT_GE(count, 10) << what;
}

}  // namespace
}  // namespace opdrift
