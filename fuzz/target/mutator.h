// Mutation as libFuzzer asks for it: bytes in, a program's text out, within a size.
#pragma once

#include <unordered_map>

#include "core/generate/config.h"

namespace opdrift {

class Mutator {
 public:
  // A cut-off header, which runs nothing. Its mutants are fresh programs.
  static constexpr std::string_view kNothing = "opdrift";

  // One that `shrinks` serves -minimize_crash.
  Mutator(GeneratorConfig generator, bool shrinks)
      : generator_(std::move(generator)), shrinks_(shrinks) {}

  // The result is a function of the arguments alone, and from 1 to `maxSize` bytes long.
  std::string mutate(std::string_view bytes, std::size_t maxSize, unsigned seed);

  // As decode(). libFuzzer runs what it was last given and then mutates that, so most calls are
  // answered without parsing.
  std::shared_ptr<const Graph> graphOf(std::string_view bytes);
  // Whether it has just made this one, at the sizes of a real model.
  bool isLayer(std::string_view bytes) const { return isLastLayer_ && bytes == lastText_; }

 private:
  const GeneratorConfig& coreGenerator();
  // As graphOf(). libFuzzer comes back to each program of its corpus many times.
  std::shared_ptr<const Graph> parentOf(std::string_view bytes);
  std::shared_ptr<const Graph> decodeOrGenerate(std::string_view bytes, Rng& rng);
  Graph freshOrMutant(std::string_view bytes, Rng& rng);
  std::string fit(Graph graph, std::size_t maxSize, Rng& rng);

  GeneratorConfig generator_;
  std::optional<GeneratorConfig> coreGenerator_;
  bool shrinks_;
  std::string lastText_;
  bool isLastLayer_ = false;
  std::shared_ptr<const Graph> lastGraph_;
  std::unordered_map<std::string, std::shared_ptr<const Graph>> parents_;
};

}  // namespace opdrift
