// A libFuzzer target for our own readers, the reference and the scripts. OPDRIFT_FUZZ_SELF builds
// it. Each reader gets every input, and refuses the others' at once.

#include <nlohmann/json.hpp>
#include "core/backends/cuda/memcheck.h"

#include "core/backends/python/request.h"
#include "core/emit/script.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "core/reference/propagated.h"
#include "core/reference/reference.h"
#include "oracles/known/issues.h"

using namespace opdrift;

namespace {

template <class Read>
auto accepted(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

void useProgram(const Graph& graph) {
  constexpr Index kMaxWork = 20000;
  const std::string text = print(graph.program());
  if (print(Graph(parse(text)).program()) != text) std::abort();
  if (graph.elements() >= kMaxWork || graph.work() >= kMaxWork) return;
  const Trace start = startingTrace(graph.program());
  runReference(graph, start);
  emitPython(graph, {});
  emitCpp(graph, {});
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != nullptr &&
        (graph.callOptionsOf(id).isInvalid() || graph[id].boundOp->needsEagerMode()))
      return;
  }
  python::programFor(graph, {.info = {.exposesIntermediates = text.size() % 2 == 0}});
  python::buffersOf(graph, start);
  PropagatedBounds(graph, start, {}).probe(4);
}

void useKnownIssues(const std::vector<KnownIssue>& issues) {
  const KnownIssues known(issues, "2.14.1");
  for (const KnownIssue& issue : issues) {
    const std::optional<Graph> graph = accepted([&] { return Graph(parse(issue.program)); });
    if (!graph || graph->elements() > 1000) continue;
    known.riskIn(*graph, "cpu");
    Finding finding{FindingKind::crash, issue.op, "cpu", "", graph->lastNode()};
    known.match(finding, *graph, nullptr);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto graph = accepted([&] { return Graph(parse(text)); })) useProgram(*graph);
  if (const auto issues = accepted([&] { return parseKnownIssues(text); })) useKnownIssues(*issues);
  accepted([&] { return python::parseReply(text); });
  accepted([&] { return python::parseSpec(text); });
  python::plainText(text);
  accepted([&] { return Condition(text, findOperator("conv2d")); });
  accepted([&] { return python::parseDescription(text); });
  accepted([&] { return cuda::firstMemcheckError(text); });
  return 0;
}
