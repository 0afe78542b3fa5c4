#include "core/generate/decode.h"

#include "core/generate/builder.h"
#include "core/ir/parse.h"
#include "core/ir/source.h"

namespace opdrift {

Graph decode(std::string_view bytes, const GeneratorConfig& config) {
  if (looksLikeProgram(bytes)) return Graph(parse(bytes));
  config.check();
  Rng rng(bytes);
  return generate(config, rng);
}

}  // namespace opdrift
