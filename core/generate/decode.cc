#include "core/generate/decode.h"

#include "core/generate/builder.h"
#include "core/ir/parse.h"
#include "core/ir/source.h"

namespace opdrift {

Graph decode(std::string_view bytes, const Selection& selection) {
  if (looksLikeProgram(bytes)) return Graph(parse(bytes));
  selection.check();
  Dice dice(bytes);
  return generate(selection, dice);
}

}  // namespace opdrift
