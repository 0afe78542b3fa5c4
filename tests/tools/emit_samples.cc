// Writes scripts for random programs into a folder. Each expects exactly what the executor got, so
// it passes only if it rebuilds the same values and layouts, and spells the same calls.

#include <filesystem>

#include "core/emit/script.h"
#include "core/generate/builder.h"
#include "core/generate/generic/sample.h"
#include "core/ops/generic/operators.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/harness.h"

namespace {

using namespace opdrift;

constexpr int kProgramsForEachOperator = 12;
constexpr Index kMaxElements = 3000;

Check checkOfLastNode(const Graph& graph, const Trace& trace, bool ofGradient) {
  const ValueId last = graph.size() - 1;
  const SharedTensor& gradient = trace[last].operandGradients[0];
  if (ofGradient && gradient) return {TensorRole::operandGradient, last, 0, gradient->values};
  return {TensorRole::result, last, 0, trace[last].value->values};
}

Graph withDirectBackward(Graph plain) {
  Program program = plain.program();
  program.back().node()->callOptions = {CallVariant::backward};
  try {
    return Graph(std::move(program));
  } catch (const BadInput&) {
    return plain;
  }
}

// These only have to run, and to give the same types in both of their calls.
void writeGenericSamples(Harness& harness, const GeneratorConfig& generator,
                         const std::string& folder) {
  std::filesystem::create_directory(folder);
  for (const GenericOperator& op : genericOperators()) {
    Rng rng(hashOf(op.name));
    const std::optional<Graph> graph =
        op.isSampled() ? generateGenericCall(op, generator, rng) : std::nullopt;
    if (!graph || graph->elements() > kMaxElements) continue;
    harness.statistics() = {};
    if (!harness.checkOnce(*graph).findings.empty() ||
        harness.statistics().total().notComparable > 0)
      continue;
    const CrossCheck way = graph->callOptionsOf(graph->lastNode()).check;
    const Check check{TensorRole::result, graph->lastNode()};
    const GenericCheck generic{way >= CrossCheck::reverse ? GenericCheck::Witness::differences
                                                          : GenericCheck::Witness::plain,
                               modesOf(way)};
    const std::string stem = strCat(folder, "/of_", op.name);
    writeFile(stem + ".py", emitGenericPython(*graph, check, generic));
    if (way <= CrossCheck::meta) writeFile(stem + ".cpp", emitGenericCpp(*graph, check, generic));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  Options options;
  options.backends = {"cpu"};
  Progress progress;
  Harness harness(options, progress);
  writeGenericSamples(harness, options.generator, strCat(argv[1], "/generic"));
  for (const OpDef& op : allOperators()) {
    for (int number = 0; number < kProgramsForEachOperator; ++number) {
      Rng rng(hashOf(op.name) + number);
      Builder builder(options.generator, rng,
                      number % 6 == 1 ? options.generator.drawIntegralType(rng)
                                      : options.generator.drawDType(rng));
      if (number % 3 == 2) builder.grow();
      const ValueId latest = builder.graph().size() - 1;
      if (!builder.addNode(op, latest >= 0 ? std::optional(latest) : std::nullopt)) continue;
      const Graph graph = number == 0 ? withDirectBackward(builder.finish()) : builder.finish();
      const Verdict verdict = harness.checkOnce(graph);
      if (graph.elements() > kMaxElements || verdict.runs.empty() ||
          verdict.runs[0].trace.failure || !verdict.findings.empty())
        continue;
      const Check check = checkOfLastNode(graph, verdict.runs[0].trace, number % 2 == 0);
      const std::string stem = strCat(argv[1], '/', op.name, '_', number);
      writeFile(stem + ".py", emitPython(graph, check));
      writeFile(stem + ".cpp", emitCpp(graph, check));
    }
  }
}
