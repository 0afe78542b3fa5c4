#include "core/generate/decode.h"

#include "core/generate/builder.h"
#include "core/generate/generic/sample.h"
#include "core/ir/parse.h"
#include "core/ir/source.h"

namespace opdrift {

Graph decode(std::string_view bytes, const GeneratorConfig& config) {
  if (looksLikeProgram(bytes)) return Graph(parse(bytes));
  config.check();
  Rng rng(bytes);
  return config.genericShare() == 1 ? generateGenericCall(config, rng) : generate(config, rng);
}

}  // namespace opdrift
