// The repro.py of a finding in a generic call. It makes the two calls that disagree.

#include <algorithm>

#include "core/emit/generic_script.h"
#include "core/emit/python_writer.h"
#include "core/graph/generic_call.h"
#include "core/ops/generic/schema.h"

namespace opdrift {

std::string_view crossChecksSource();

namespace {

using Witness = GenericCheck::Witness;

std::string_view helperNamed(std::string_view name) {
  const std::string_view all = crossChecksSource();
  const std::string_view rest = all.substr(all.find(strCat("\ndef ", name, '(')) + 1);
  return trim(rest.substr(0, rest.find("\n\n\n")));
}

class GenericWriter : public PythonWriter {
 public:
  GenericWriter(const Graph& graph, const Setting& setting, const Check& check,
                const GenericCheck& generic)
      : PythonWriter(setting.graph, setting.check),
        whole_(graph),
        calls_(genericCallsOf(graph)),
        id_(check.node),
        check_(check),
        generic_(generic),
        options_(graph.callOptionsOf(id_)) {}

  std::string write() {
    writeImports();
    std::string head = takeLines();
    writeBody();
    const std::string inputs = takeLines();
    writeComparison();
    const std::string rest = takeLines();
    // The helpers' annotations name types that the script does not import.
    head.insert(0, "from __future__ import annotations\n");
    for (const std::string_view helper :
         {"real", "directions", "forward", "reverse", "backward", "batch_around", "decomposed"}) {
      const bool isUsed = helper == "directions"
                              ? options_.checksDerivative()
                              : rest.find(strCat(helper, '(')) != std::string::npos;
      if (isUsed) head += strCat(helperNamed(helper), "\n\n");
    }
    return head + inputs + rest;
  }

 private:
  std::vector<std::string_view> modules() const override {
    return whole_.nodeCount() > std::ssize(calls_.nodes) ? PythonWriter::modules()
                                                         : std::vector<std::string_view>{"torch"};
  }

  std::string valueText(const Argument& argument, const std::vector<std::string>& names) const {
    if (const auto* one = std::get_if<TensorRef>(&argument.value)) return names[one->id];
    if (const auto* list = std::get_if<TensorList>(&argument.value)) {
      std::vector<std::string> items(list->tensors.size());
      std::ranges::transform(list->tensors, items.begin(),
                             [&](TensorRef each) { return each ? names[each.id] : "None"; });
      return strCat('[', join(items, ", "), ']');
    }
    const auto* word = std::get_if<std::string>(&argument.value);
    return word != nullptr && isTorchAttribute(argument.name) ? "torch." + *word
                                                              : argumentText(argument.value);
  }

  bool isCompiled() const { return !generic_.compiling.empty(); }

  std::string callOf(const LoweredCall::Line& line, CallStyle style,
                     const std::vector<std::string>& names) const {
    const PythonCall call = inPython(line.call, !isCompiled());
    std::vector<std::string> arguments;
    arguments.reserve(line.call.arguments.size());
    for (const Argument& argument : call.positional)
      arguments.push_back(valueText(argument, names));
    for (const Argument& argument : call.keywords)
      arguments.push_back(strCat(argument.name, '=', valueText(argument, names)));
    const bool isDecomposed = line.isOwn && style == CallStyle::decomposed;
    return strCat(isDecomposed ? strCat("decomposed(", call.function, ')') : call.function, '(',
                  join(arguments, ", "), ')');
  }

  void define(std::string_view function, CallStyle style) {
    const LoweredCall lowered = lowerForScript(whole_, style, check_);
    const std::vector<std::string> names = tensorNames(lowered);
    line("");
    line(strCat("def ", function, '(', join(std::span(names).first(calls_.inputs.size()), ", "),
                "):"));
    indented("    ", [&] {
      if (lowered.isRandom && !isCompiled()) line("torch.manual_seed(1)");
      std::vector<std::string> results;
      for (const LoweredCall::Line& each : lowered.lines) {
        const std::string call = callOf(each, style, names);
        if (each.results == 0) results.push_back(call);
        if (each.results > 0)
          declare(join(std::span(names).subspan(each.result.id, each.results), ", "), call);
      }
      for (const TensorRef each :
           generic_.witness == Witness::definition ? lowered.identities : lowered.results)
        results.push_back(names[each.id]);
      line("return " + join(results, ", "));
    });
    line("");
  }

  // As a call of this style is given them.
  std::string operandsFor(CallStyle style) const {
    std::vector<std::string> texts;
    for (const ValueId id : calls_.inputs) {
      std::string& text = texts.emplace_back(nameOf(id));
      if (keepsLayouts(style)) continue;
      if (check_.device != "cpu" && !needsCuda(whole_)) text += ".cpu()";
      if (style == CallStyle::float64 && isFloat(whole_[id].type.dtype)) text += ".double()";
      text += ".clone(memory_format=torch.contiguous_format)";
      if (style == CallStyle::meta) text += ".to(\"meta\")";
    }
    return join(texts, ", ");
  }

  void run(const std::string& results, std::string_view function, CallStyle style) {
    define(function, style);
    const bool changesThreads = whole_.threads() > 1;
    if (changesThreads)
      line(strCat("torch.set_num_threads(", style == CallStyle::asWritten ? whole_.threads() : 1,
                  ')'));
    declare(results, strCat("real(", function, '(', operandsFor(style), "))"));
  }

  // Leaves `f`, a function of the operands that vary, and those in `xs`.
  void defineOfVaried(std::string_view filter) {
    define("call", CallStyle::asWritten);
    std::vector<std::string> all(calls_.inputs.size());
    std::ranges::transform(calls_.inputs, all.begin(), [&](ValueId id) { return nameOf(id); });
    std::vector<std::string> varied;
    for (const std::size_t k : calls_.varied) {
      varied.push_back(all[k]);
      all[k] = strCat("xs[", varied.size() - 1, ']');
    }
    declare("f",
            strCat("lambda *xs: tuple(y for y in real(call(", join(all, ", "), "))", filter, ')'));
    declare("xs", strCat('[', join(varied, ", "), ']'));
  }

  void writeDerivative() {
    defineOfVaried(" if y.is_floating_point()");
    const std::string_view pullBack = generic_.modes.size() == 1 ? "backward" : "reverse";
    for (std::size_t depth = 0; depth < generic_.modes.size(); ++depth)
      declare("f", strCat(generic_.modes[depth] == Transform::forward ? "forward" : pullBack,
                          "(f, ", saltOf(depth, 0), ')'));
    declare("results", "f(*xs)");
    if (check_.expected.empty()) return;
    const Index salt = saltOf(generic_.modes.size() - 1, 0);
    if (generic_.modes.back() == Transform::forward) {
      declare("actual",
              elementOf(strCat("results[", check_.operand, ']'), *check_.position) + ".cpu()");
    } else {
      line("# The gradient along one direction.");
      declare("actual", strCat("sum((g * u).sum() for g, u in zip(results, directions(xs, ", salt,
                               "))).cpu()"));
    }
    declare("expected",
            listed(check_.expected, {}, DType::f64, false) + "  # By central differences.");
    assertClose();
  }

  void writeWritten() {
    if (options_.check == CrossCheck::meta) return run("results", "on_meta", CallStyle::meta);
    if (options_.check == CrossCheck::decomposition)
      return run("results", "by_decomposition", CallStyle::decomposed);
    if (options_.check != CrossCheck::vmap) return run("results", "call", CallStyle::asWritten);
    defineOfVaried("");
    declare("results", "[y[1] for y in torch.func.vmap(f)(*[batch_around(x) for x in xs])]");
  }

  void writeComparison() {
    if (generic_.witness == Witness::differences) return writeDerivative();
    if (check_.watchesOperand) return writeWatch();
    std::string actual = strCat("results[", check_.operand, ']');
    std::string expected = strCat("wanted[", check_.operand, ']');
    if (generic_.witness == Witness::definition) {
      run("pairs", "definition", CallStyle::plain);
      actual = strCat("pairs[", 2 * check_.operand, ']');
      expected = strCat("pairs[", 2 * check_.operand + 1, ']');
    } else if (generic_.witness == Witness::float64) {
      run("results", "call", CallStyle::plain);
      run("wanted", "in_float64", CallStyle::float64);
    } else {
      writePlainAndWritten();
    }
    if (!check_.role) return;
    if (check_.expected.empty()) {
      line("types = [[(t.shape, t.dtype) for t in each] for each in (results, wanted)]");
      return line("assert types[0] == types[1], types");
    }
    declare("actual", elementOf(actual, *check_.position) + ".cpu()");
    declare("expected", elementOf(expected, *check_.position) + ".cpu().double()");
    assertClose();
  }

  // Each call may write to the inputs, so they are made afresh.
  void writeEagerAndWritten() {
    run("wanted", "model", CallStyle::eager);
    writeBody();
    declare("xs", strCat('(', operandsFor(CallStyle::asWritten), ",)"));
    line(strCat(trim(generic_.compiling)));
    declare("results", "real(compiled(*xs))");
  }

  void writePlainAndWritten() {
    if (isCompiled()) return writeEagerAndWritten();
    run("wanted", "plain", styleOfPlainWitness(whole_, check_));
    if (check_.mayBeUnwritten && !check_.onCuda())
      line("ctypes.CDLL(None).mallopt(-6, 128)  # New memory now holds other bytes.");
    if (!options_.checksDerivative()) return writeWritten();
    writeDerivative();
  }

  void writeWatch() {
    const std::string& name = nameOf(calls_.inputs[check_.operand]);
    declare("expected", name + ".cpu().double().clone()");
    isCompiled() ? writeEagerAndWritten() : run("results", "call", CallStyle::asWritten);
    declare("actual", name + ".cpu()");
    assertClose();
  }

  void assertClose() override {
    line(strCat("torch.testing.assert_close(actual.double(), expected, rtol=0, atol=",
                check_.tolerance, ", equal_nan=True)"));
  }

  const Graph& whole_;
  GenericCalls calls_;
  ValueId id_;
  const Check& check_;
  const GenericCheck& generic_;
  const CallOptions& options_;
};

}  // namespace

std::string emitGenericPython(const Graph& graph, const Check& check, const GenericCheck& generic) {
  const Setting setting(graph, check);
  return GenericWriter(graph, setting, check, generic).write();
}

}  // namespace opdrift
