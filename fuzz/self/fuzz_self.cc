// A libFuzzer target for our own parser and reference. OPDRIFT_FUZZ_SELF builds it.

#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "core/reference/reference.h"

using namespace opdrift;

namespace {

std::optional<Graph> accepted(std::string_view text) {
  try {
    return Graph(parse(text));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr Index kMostWork = 20000;
  const std::optional<Graph> graph = accepted({reinterpret_cast<const char*>(data), size});
  if (!graph) return 0;
  const std::string text = print(graph->program());
  if (print(Graph(parse(text)).program()) != text) std::abort();
  if (graph->elements() < kMostWork && graph->work() < kMostWork)
    runReference(*graph, startingTrace(graph->program()));
  return 0;
}
