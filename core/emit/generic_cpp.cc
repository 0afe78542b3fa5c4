// The repro.cpp of a finding in a generic call. It makes the two calls that disagree.

#include "core/emit/cpp_writer.h"
#include "core/emit/generic_script.h"
#include "core/graph/generic_call.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

using Witness = GenericCheck::Witness;

// Through the dispatcher, as C++ has no keyword arguments and many operators have no function.
constexpr std::string_view kHelpers = R"(
using Tensors = std::vector<at::Tensor>;

Tensors aten(std::string name, const char* overload, std::map<std::string, c10::IValue> given) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(("aten::" + name).c_str(), overload);
  std::vector<c10::IValue> stack;
  for (const auto& a : op.schema().arguments())
    stack.push_back(given.count(a.name()) ? given[a.name()] : *a.default_value());
  op.callBoxed(stack);
  Tensors results;
  for (const auto& r : stack) {
    if (r.isTensorList()) for (const auto& t : r.toTensorVector()) results.push_back(t);
    else if (r.isScalar()) results.push_back(at::scalar_tensor(r.toScalar(), at::dtype(r.toScalar().type())));
    else results.push_back(r.isTensor() ? r.toTensor() : at::Tensor());
  }
  return results;
}

// Dense, and with complex numbers as pairs.
Tensors real(Tensors first, const Tensors& more = {}) {
  first.insert(first.end(), more.begin(), more.end());
  std::erase_if(first, [](const at::Tensor& t) { return !t.defined(); });
  for (auto& t : first) {
    if (t.is_nested()) t = t.contiguous().to_padded_tensor(111);
    if (t.is_quantized()) t = t.dequantize();
    t = (t.layout() == at::kStrided ? t : t.to_dense()).resolve_conj().resolve_neg();
    if (t.is_complex()) t = at::view_as_real(t);
  }
  return first;
}
)";

class GenericWriter : public CppWriter {
 public:
  GenericWriter(const Graph& graph, const Setting& setting, const Check& check, Witness witness)
      : CppWriter(setting.graph, setting.check),
        whole_(graph),
        inputs_(genericCallsOf(graph).inputs),
        check_(check),
        witness_(witness) {}

  std::string write() {
    writeBody();
    check_.watchesOperand ? writeWatch() : writeComparison();
    return wholeFile(kHelpers);
  }

 private:
  std::string valueText(const Argument& argument, ArgumentType type) const {
    const Argument::Value& value = argument.value;
    if (std::holds_alternative<std::monostate>(value)) return "c10::IValue()";
    if (const auto* one = std::get_if<TensorRef>(&value)) return names_[one->id];
    if (const auto* list = std::get_if<TensorList>(&value)) {
      std::vector<std::string> items(list->tensors.size());
      std::ranges::transform(list->tensors, items.begin(), [&](TensorRef each) {
        return each ? names_[each.id] : "c10::nullopt";
      });
      const bool isOptional = type == ArgumentType::optionalTensorList;
      return strCat(isOptional ? "c10::List<c10::optional<at::Tensor>>{" : "Tensors{",
                    join(items, ", "), '}');
    }
    if (argument.name == "memory_format") {
      constexpr std::array<std::string_view, 4> kNames{"Contiguous", "Preserve", "ChannelsLast",
                                                       "ChannelsLast3d"};
      const auto* format = std::ranges::find(kMemoryFormats, std::get<std::string>(value));
      return strCat("at::MemoryFormat::", kNames[format - kMemoryFormats.begin()]);
    }
    if (const auto* word = std::get_if<std::string>(&value);
        word != nullptr && isTorchAttribute(argument.name))
      return strCat("at::k", scalarTypeNameOf(*word));
    return literalText(argumentText(value), type);
  }

  // A boxed call converts nothing.
  static std::string literalText(const std::string& text, ArgumentType type) {
    const auto listOf = [&](std::string_view item) {
      return strCat("c10::fmap<", item, ">(", text, ')');
    };
    switch (type) {
      case ArgumentType::device:
        return strCat("c10::Device(", text, ')');
      case ArgumentType::real:
        return strCat("double(", text, ')');
      case ArgumentType::realList:
        return listOf("double");
      case ArgumentType::scalarList:
        return listOf("at::Scalar");
      case ArgumentType::booleanList:
        return listOf("bool");
      default:
        return text;
    }
  }

  std::string callOf(const AtenCall& call) const {
    const Overload& overload = *whole_[check_.node].overload;
    std::vector<std::string> arguments;
    for (const Argument& argument : call.arguments) {
      const ArgumentSchema* declared =
          call.base().starts_with(overload.name) ? overload.find(argument.name) : nullptr;
      arguments.push_back(strCat(
          "{\"", argument.name, "\", ",
          valueText(argument, declared != nullptr ? declared->type : ArgumentType::other), '}'));
    }
    return strCat("aten(\"", call.base(), "\", \"", call.overload(), "\", {", join(arguments, ", "),
                  "})");
  }

  // As a call of this style is given it.
  std::string operandFor(ValueId id, CallStyle style) const {
    if (keepsLayouts(style)) return nameOf(id);
    const bool isWidened = style == CallStyle::float64 && isFloat(whole_[id].type.dtype);
    return strCat(nameOf(id), check_.onCuda() && !needsCuda(whole_) ? ".cpu()" : "",
                  isWidened ? ".to(torch::kFloat64)" : "", ".clone(at::MemoryFormat::Contiguous)",
                  style == CallStyle::meta ? ".to(at::kMeta)" : "");
  }

  void run(std::string_view results, CallStyle style) {
    const LoweredCall lowered = lowerForScript(whole_, style, check_);
    names_ = tensorNames(lowered);
    line(strCat("auto ", results, " = [&] {"));
    indented("  ", [&] {
      if (whole_.threads() > 1)
        statement(strCat("at::set_num_threads(",
                         style == CallStyle::asWritten ? whole_.threads() : 1, ')'));
      if (lowered.isRandom) statement("torch::manual_seed(1)");
      for (std::size_t k = 0; k < inputs_.size(); ++k)
        declare(names_[k], operandFor(inputs_[k], style));
      std::string all = "{}";
      for (const LoweredCall::Line& each : lowered.lines) {
        const std::string name = each.results > 0 ? names_[each.result.id] : (all = "all");
        declare(name, callOf(each.call));
        for (int k = 0; k < each.results; ++k)
          names_[each.result.id + k] = strCat(name, '[', k, ']');
      }
      std::vector<std::string> more;
      for (const TensorRef each :
           witness_ == Witness::definition ? lowered.identities : lowered.results)
        more.push_back(names_[each.id]);
      statement(strCat("return real(", all, ", Tensors{", join(more, ", "), "})"));
    });
    line("}();");
  }

  void writeComparison() {
    std::string actual = strCat("results[", check_.operand, ']');
    std::string expected = strCat("wanted[", check_.operand, ']');
    if (witness_ == Witness::definition) {
      run("pairs", CallStyle::plain);
      actual = strCat("pairs[", 2 * check_.operand, ']');
      expected = strCat("pairs[", 2 * check_.operand + 1, ']');
    } else if (witness_ == Witness::float64) {
      run("results", CallStyle::plain);
      run("wanted", CallStyle::float64);
    } else {
      run("wanted", styleOfPlainWitness(whole_, check_));
      if (check_.mayBeUnwritten && !check_.onCuda())
        line("mallopt(M_PERTURB, 128);  // New memory now holds other bytes.");
      const bool isMeta = whole_.callOptionsOf(check_.node).check == CrossCheck::meta;
      run("results", isMeta ? CallStyle::meta : CallStyle::asWritten);
    }
    if (!check_.role) return;
    if (check_.expected.empty()) {
      statement(
          "auto types = [](const at::Tensor& t) { return c10::str(t.sizes(), t.scalar_type()); }");
      return statement(
          "TORCH_CHECK(c10::fmap(results, types) == c10::fmap(wanted, types), c10::fmap(results, "
          "types))");
    }
    declare("actual", elementOf(actual, *check_.position) + ".cpu()");
    declare("expected", elementOf(expected, *check_.position) + ".cpu().to(torch::kFloat64)");
    assertClose();
  }

  void writeWatch() {
    const std::string& name = nameOf(inputs_[check_.operand]);
    declare("expected", name + ".cpu().to(torch::kFloat64).clone()");
    run("results", CallStyle::asWritten);
    declare("actual", name + ".cpu()");
    assertClose();
  }

  const Graph& whole_;
  std::vector<ValueId> inputs_;
  const Check& check_;
  Witness witness_;
  std::vector<std::string> names_;
};

}  // namespace

std::string emitGenericCpp(const Graph& graph, const Check& check, const GenericCheck& generic) {
  const Setting setting(graph, check);
  return GenericWriter(graph, setting, check, generic.witness).write();
}

}  // namespace opdrift
