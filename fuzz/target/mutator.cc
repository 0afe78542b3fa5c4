#include "fuzz/target/mutator.h"

#include "core/generate/builder.h"
#include "core/generate/decode.h"
#include "core/generate/mutate.h"
#include "core/ir/print.h"

namespace opdrift {
namespace {

// Most triggers are a conjunction of a few draws, which a fresh program meets soonest.
constexpr double kFreshChance = 0.5;
constexpr int kMostTrims = 24;
// A cut-off header, which runs nothing.
constexpr std::string_view kNothing = "opdrift";

// A large program costs as much as a hundred others, so it is drawn seldom.
Graph generateFresh(const Selection& selection, Dice& dice) {
  constexpr double kLongRowChance = 0.015;
  if (!selection.repertoire.longRows || selection.size() > 1 || !dice.chance(kLongRowChance))
    return generate(selection, dice);
  Selection larger = selection;
  larger.selectSize(dice.oneOf({7, 13, 100}));
  return generate(larger, dice);
}

}  // namespace

std::shared_ptr<const Graph> Mutator::graphOf(std::string_view bytes) {
  if (lastGraph_ && bytes == lastText_) return lastGraph_;
  return std::make_shared<Graph>(decode(bytes, selection_));
}

std::shared_ptr<const Graph> Mutator::decodeOrGenerate(std::string_view bytes, Dice& dice) {
  try {
    return graphOf(bytes);
  } catch (const BadInput&) {
    return std::make_shared<Graph>(generate(selection_, dice));
  }
}

std::string Mutator::fit(Graph graph, std::size_t maxSize, Dice& dice) {
  for (int trims = 0; trims < kMostTrims; ++trims) {
    if (std::string text = print(graph.program()); text.size() <= maxSize) {
      lastGraph_ = std::make_shared<Graph>(std::move(graph));
      isLastLayer_ = false;
      return lastText_ = std::move(text);
    }
    graph = trimmed(graph, selection_, dice);
  }
  // Raw bytes would run a program that is larger, and unrelated.
  if (shrinks_) return std::string(kNothing.substr(0, maxSize));
  std::string bytes(std::min<std::size_t>(maxSize, 16), 0);
  for (char& byte : bytes) byte = static_cast<char>(dice.below(256));
  return bytes;
}

std::string Mutator::mutate(std::string_view bytes, std::size_t maxSize, unsigned seed) {
  Dice dice(mix(seed) ^ hashOf(bytes));
  if (shrinks_ && kNothing.starts_with(bytes)) return std::string(kNothing.substr(0, maxSize));
  if (shrinks_)
    return fit(trimmed(*decodeOrGenerate(bytes, dice), selection_, dice), maxSize, dice);
  if (dice.chance(kFreshChance * selection_.repertoire.layers)) {
    if (std::optional<Graph> layer = generateLayer(selection_, dice)) {
      std::string text = fit(std::move(*layer), maxSize, dice);
      isLastLayer_ = true;
      return text;
    }
  }
  if (dice.chance(kFreshChance)) return fit(generateFresh(selection_, dice), maxSize, dice);
  return fit(opdrift::mutate(*decodeOrGenerate(bytes, dice), selection_, dice), maxSize, dice);
}

std::string Mutator::crossOver(std::string_view first, std::string_view second, std::size_t maxSize,
                               unsigned seed) {
  Dice dice(mix(seed) ^ hashOf(second));
  // libFuzzer asks for a crossover half of the time, and long graphs are slow.
  if (shrinks_ || dice.chance(0.9)) return mutate(first, maxSize, seed);
  const auto head = decodeOrGenerate(first, dice);
  return fit(opdrift::crossOver(*head, *decodeOrGenerate(second, dice), selection_, dice), maxSize,
             dice);
}

}  // namespace opdrift
