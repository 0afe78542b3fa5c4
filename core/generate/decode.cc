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
  if (config.genericShare() < 1) return generate(config, rng);
  std::optional<Graph> call = generateGenericCall(config, rng);
  require(call.has_value(), "no operator of --ops takes a dtype of --dtypes");
  return std::move(*call);
}

}  // namespace opdrift
