#include "fuzz/target/mutator.h"

#include "core/generate/builder.h"
#include "core/generate/decode.h"
#include "core/generate/generic/sample.h"
#include "core/generate/mutate.h"
#include "core/ir/edit.h"
#include "core/ir/print.h"
#include "fuzz/target/screen.h"

namespace opdrift {
namespace {

// Most triggers are a conjunction of a few draws, which a fresh program meets soonest.
constexpr double kFreshChance = 0.5;
// Many mutants differ only in their values, which is not worth a compilation.
constexpr double kFreshChanceForCompilers = 0.9;
// A program that is not comparable may still crash a compiler.
constexpr double kUnscreenedChance = 0.1;
constexpr int kScreenings = 16;
constexpr int kMaxTrims = 24;

// A large program costs as much as a hundred others, so it is drawn seldom.
Graph generateFresh(const GeneratorConfig& generator, Rng& rng) {
  constexpr double kLongRowChance = 0.015;
  if (!generator.capabilities.longRows || generator.size() > 1 || !rng.chance(kLongRowChance))
    return generate(generator, rng);
  GeneratorConfig larger = generator;
  larger.selectSize(rng.oneOf({7, 13, 100}));
  return generate(larger, rng);
}

}  // namespace

const GeneratorConfig& Mutator::coreGenerator() {
  if (!coreGenerator_) coreGenerator_.emplace(generator_).selectOperators("core");
  return *coreGenerator_;
}

std::shared_ptr<const Graph> Mutator::graphOf(std::string_view bytes) {
  if (lastGraph_ && bytes == lastText_) return lastGraph_;
  return std::make_shared<Graph>(decode(bytes, generator_));
}

std::shared_ptr<const Graph> Mutator::parentOf(std::string_view bytes) {
  constexpr std::size_t kMostParents = 4096;
  if (lastGraph_ && bytes == lastText_) return lastGraph_;
  if (parents_.size() >= kMostParents) parents_.clear();
  std::shared_ptr<const Graph>& graph = parents_[std::string(bytes)];
  if (!graph) graph = graphOf(bytes);
  return graph;
}

std::shared_ptr<const Graph> Mutator::decodeOrGenerate(std::string_view bytes, Rng& rng) {
  try {
    std::shared_ptr<const Graph> graph = parentOf(bytes);
    if (shrinks_ || !hasGenericCall(graph->program())) return graph;
  } catch (const BadInput&) {
    if (generator_.genericShare() == 1) return graphOf({});
  }
  return std::make_shared<Graph>(generate(generator_, rng));
}

Graph Mutator::freshOrMutant(std::string_view bytes, Rng& rng) {
  const bool compiles = generator_.capabilities.hidesIntermediates;
  Graph graph = rng.chance(compiles ? kFreshChanceForCompilers : kFreshChance)
                    ? generateFresh(generator_, rng)
                    : opdrift::mutate(*decodeOrGenerate(bytes, rng), generator_, rng);
  if (!generator_.capabilities.gradients) return forwardPassOf(graph.program());
  return graph;
}

std::string Mutator::fit(Graph graph, std::size_t maxSize, Rng& rng) {
  for (int trims = 0; trims < kMaxTrims; ++trims) {
    if (std::string text = print(graph.program()); text.size() <= maxSize) {
      lastGraph_ = std::make_shared<Graph>(std::move(graph));
      isLastLayer_ = false;
      return lastText_ = std::move(text);
    }
    graph = trimmed(graph, generator_, rng);
  }
  // Raw bytes would run a program that is larger, and unrelated.
  if (shrinks_) return std::string(kNothing.substr(0, maxSize));
  std::string bytes(std::min<std::size_t>(maxSize, 16), 0);
  for (char& byte : bytes) byte = static_cast<char>(rng.below(256));
  return bytes;
}

std::string Mutator::mutate(std::string_view bytes, std::size_t maxSize, unsigned seed) {
  Rng rng(mix(seed) ^ hashOf(bytes));
  if (shrinks_ && kNothing.starts_with(bytes)) return std::string(kNothing.substr(0, maxSize));
  if (shrinks_) return fit(trimmed(*decodeOrGenerate(bytes, rng), generator_, rng), maxSize, rng);
  if (generator_.capabilities.core > 0 && rng.chance(generator_.capabilities.core))
    return fit(generateFresh(coreGenerator(), rng), maxSize, rng);
  if (generator_.genericShare() > 0 && rng.chance(generator_.genericShare())) {
    if (std::optional<Graph> call = generateGenericCall(generator_, rng))
      return fit(std::move(*call), maxSize, rng);
    if (generator_.genericShare() == 1) return std::string(kNothing.substr(0, maxSize));
  }
  if (rng.chance(kFreshChance * generator_.capabilities.layers)) {
    if (std::optional<Graph> layer = generateLayer(generator_, rng)) {
      std::string text = fit(std::move(*layer), maxSize, rng);
      isLastLayer_ = true;
      return text;
    }
  }
  const BackendCapabilities& backends = generator_.capabilities;
  for (int tries = backends.hidesIntermediates && !rng.chance(kUnscreenedChance) ? kScreenings : 0;
       tries > 0; --tries) {
    if (std::optional<Graph> graph = comparablePart(
            freshOrMutant(bytes, rng), {.definesNonFinite = backends.definesNonFinite}))
      return fit(std::move(*graph), maxSize, rng);
  }
  return fit(freshOrMutant(bytes, rng), maxSize, rng);
}

}  // namespace opdrift
