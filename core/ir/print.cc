#include "core/ir/print.h"

#include <utility>

#include "core/base/text.h"
#include "core/ir/edit.h"

namespace opdrift {
namespace {

// The mutator prints every program, so these append to one string instead of joining many.
template <class... Parts>
void write(std::string& out, const Parts&... parts) {
  (append(out, parts), ...);
}

// A result's rank is not written, and so channels_last cannot stand for its order.
void writeLayout(std::string& out, const Layout& layout, bool hasRank = true) {
  const std::size_t start = out.size();
  const auto part = [&](const auto&... parts) {
    write(out, out.size() > start ? "+" : "", parts...);
  };
  const int rank = static_cast<int>(layout.order.size());
  if (hasRank && rank > 2 && layout.order == channelsLastOrder(rank)) {
    part("channels_last");
  } else if (rank > 0) {
    part("permuted(", join(layout.order, ","), ')');
  }
  if (const Slice& slice = layout.slice; !slice.isDense())
    part("sliced(", slice.axis, ',', slice.step, ',', slice.gap, ')');
  if (layout.offset != 0) part("offset(", layout.offset, ')');
  if (!layout.expanded.empty()) part("expanded(", join(layout.expanded, ","), ')');
  if (out.size() == start) part("contiguous");
}

void writeTensor(std::string& out, const Input& input) {
  const Contents& contents = input.contents;
  const Fill& fill = contents.fill;
  write(out, info(input.type.dtype).name, input.type.shape);
  if (fill.kind == FillKind::values) {
    write(out, " values=", fill.arguments);
  } else {
    write(out, " fill=", kFillNames[static_cast<std::size_t>(fill.kind)], '(',
          join(fill.arguments, ","), ')');
  }
  if (fill.isRandom()) write(out, " seed=", fill.seed);
  for (std::string_view before = " patch=["; const Patch& patch : contents.patches) {
    write(out, std::exchange(before, ","), patch.position, ':', patch.value);
  }
  if (!contents.patches.empty()) out += ']';
  if (contents.layout != Layout{}) writeLayout(out += " layout=", contents.layout);
  if (input.requiresGrad) out += " grad";
}

void writeAttributes(std::string& out, const Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    const auto* text = std::get_if<std::string>(&attribute.value);
    const bool isWord =
        text == nullptr || (!text->empty() && text->find_first_of(",.->") == std::string::npos);
    write(out, ' ', attribute.name, isWord ? "=" : "=\"", print(attribute.value),
          isWord ? "" : "\"");
  }
}

void writeBoundOperands(std::string& out, const Program& program, const Node& node) {
  const std::vector<Binding>& bindings = node.bindings;
  for (std::size_t k = 0; k < bindings.size(); ++k) {
    const Binding& binding = bindings[k];
    const bool continues = k > 0 && bindings[k - 1].argument == binding.argument;
    if (k > 0) out += ", ";
    if (!continues) write(out, binding.argument, binding.position < 0 ? "=" : "=[");
    for (int gap = continues ? bindings[k - 1].position + 1 : 0; gap < binding.position; ++gap)
      out += "None, ";
    for (std::size_t depth = binding.wrappers.size(); depth > 0; --depth)
      write(out, nameOf(binding.wrappers[depth - 1]), '(');
    out += program[node.operands[k]].name;
    if (k + 1 < bindings.size() && bindings[k + 1].isImaginary)
      write(out, ", ", program[node.operands[++k]].name);
    out.append(binding.wrappers.size(), ')');
    const bool ends = k + 1 == bindings.size() || bindings[k + 1].argument != binding.argument;
    if (ends && binding.position >= 0) out += ']';
  }
}

void writeStatement(std::string& out, const Program& program, ValueId id) {
  const Statement& statement = program[id];
  write(out, statement.name, " = ");
  if (const Input* input = statement.input()) return writeTensor(out += "input ", *input);
  const Node& node = *statement.node();
  write(out, node.op, '(');
  if (node.isGeneric()) {
    writeBoundOperands(out, program, node);
  } else {
    for (std::string_view before; const ValueId operand : node.operands)
      write(out, std::exchange(before, ", "), program[operand].name);
  }
  out += ')';
  writeAttributes(out, node.attributes);
  const CallOptions& callOptions = node.callOptions;
  if (callOptions.via != CallVariant::plain)
    write(out, " via=", kCallVariantNames[static_cast<std::size_t>(callOptions.via)]);
  if (callOptions.layout != Layout{}) writeLayout(out += " layout=", callOptions.layout, false);
  if (callOptions.isInvalid())
    write(out, " invalid=", kInvalidNames[static_cast<std::size_t>(callOptions.invalid)]);
  if (callOptions.invalid >= Invalid::gradient) write(out, " wrong_shape=", callOptions.wrongShape);
  if (callOptions.leadingZeroRows > 0) write(out, " rows_before=", callOptions.leadingZeroRows);
  if (callOptions.threads > 1) write(out, " threads=", callOptions.threads);
  if (callOptions.check != CrossCheck::none)
    write(out, " check=", kCrossCheckNames[static_cast<std::size_t>(callOptions.check)]);
  if (callOptions.within != ControlFlow::nothing)
    write(out, " within=", kControlFlowNames[static_cast<std::size_t>(callOptions.within)]);
  if (callOptions.ask != LeakProbe{})
    write(out, " ask=", LeakProbe::kNames[static_cast<std::size_t>(callOptions.ask.of)]);
  if (!callOptions.ask.name.empty()) write(out, '(', callOptions.ask.name, ')');
}

}  // namespace

std::string print(const Literal& literal) {
  if (const bool* flag = std::get_if<bool>(&literal)) return *flag ? "true" : "false";
  return std::visit([](const auto& value) { return strCat(value); }, literal);
}

std::string print(const Layout& layout) {
  std::string out;
  writeLayout(out, layout);
  return out;
}

std::string printStatement(const Program& program, ValueId id) {
  std::string out;
  writeStatement(out, program, id);
  return out;
}

std::string print(const Program& program) {
  constexpr std::size_t kUsualLine = 100;
  std::string out;
  out.reserve(kUsualLine * program.size());
  write(out, "opdrift ", hasGenericCall(program) ? kFormatVersion : 1, '\n');
  for (ValueId id = 0; id < std::ssize(program); ++id) {
    writeStatement(out, program, id);
    out += '\n';
  }
  for (const Statement& statement : program) {
    if (!statement.cotangent) continue;
    write(out, "backward ", statement.name, ' ');
    writeTensor(out, *statement.cotangent);
    out += '\n';
  }
  if (const Training* training = program.empty() ? nullptr : program[0].training.get()) {
    write(out, "train ", training->optimizer, " steps=", training->steps);
    writeAttributes(out, training->attributes);
    out += '\n';
  }
  out += "end\n";
  return out;
}

}  // namespace opdrift
