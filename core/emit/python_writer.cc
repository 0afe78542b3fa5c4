#include "core/emit/python_writer.h"

#include <algorithm>

#include "core/emit/guard_pages.h"
#include "core/ops/call_lists.h"

namespace opdrift {
namespace {

std::string toPython(bool flag) { return flag ? "True" : "False"; }
std::string toPython(Index number) { return strCat(number); }

// Bytes are kept as they are, which Python reads as UTF-8.
std::string toPython(const std::string& text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out = "\"";
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == '"' || letter == '\\') {
      out += strCat("\\x", kDigits[letter / 16], kDigits[letter % 16]);
    } else {
      out += static_cast<char>(letter);
    }
  }
  return out + '"';
}

std::string toPython(double number) {
  const std::string text = formatReal(number);
  if (!std::isfinite(number)) return strCat("float(\"", text, "\")");
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

template <class Number>
std::string toPython(const std::vector<Number>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const Number number : numbers) items.push_back(toPython(number));
  return strCat('(', join(items, ", "), numbers.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string PythonWriter::script() {
  writeImports();
  writeBody();
  return takeLines();
}

std::string PythonWriter::scriptAround(const BackendLines& lines) {
  writeImports();
  const std::vector<std::string> names = plainNames(graph());
  const std::vector<bool> reached = graph().reachedByBackward();
  const bool isOfGradient = check().role == TensorRole::operandGradient;
  const ValueId checked =
      isOfGradient ? graph().operandIds(check().node)[check().operand] : check().node;
  int position = 0;  // Of the checked tensor, among the outputs or the gradients.
  for (ValueId id = 0; id < graph().size(); ++id) {
    const Statement& statement = graph().program()[id];
    if (id < checked &&
        (isOfGradient ? statement.input() != nullptr && reached[id] : graph().isEnd(id)))
      ++position;
  }
  const auto inputsOf = [&](const Graph& values) {
    for (ValueId id = 0; const Statement& statement : values.program()) {
      if (const Input* input = statement.input()) writeTensor(names[id], *input);
      if (statement.cotangent) writeTensor("grad_" + names[id], *statement.cotangent);
      ++id;
    }
    return takeLines();
  };
  std::string start = strCat(inputsOf(graph()), lines.compiling, lines.running);
  if (lines.otherValues != nullptr)
    start += strCat("\n# It shows only on other values than the first.\n",
                    inputsOf(*lines.otherValues), lines.running);
  if (!check().role) return start;
  const std::string tensor = strCat(isOfGradient ? "grads[" : "outputs[", position, ']');
  if (isOfGradient || check().expected.empty()) line(strCat("assert ", tensor, " is not None"));
  writeCheckOf(tensor);
  return start + takeLines();
}

void PythonWriter::writeImports() {
  const std::vector<std::string_view> modules = this->modules();
  if (check().needsMemcheck)
    line(strCat("# The stray access shows only with: ", kMemcheckCommand, " python repro.py"));
  if (check().needsGuardPages) {
    line("import os, subprocess, sys, tempfile");
    line(strCat("GUARD = \"\"\"", kGuardPagesSource, "\"\"\""));
    line(R"(if "GUARDED" not in os.environ:
    os.path.isfile(globals().get("__file__", "")) or sys.exit("Save this as a file, and run that.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["c++", "-shared", "-fPIC", "-xc++", "-", "-o", folder + "/guard.so"], input=GUARD.encode(), check=True)
        preload = folder + "/guard.so " + os.environ.get("LD_PRELOAD", "")
        status = subprocess.call([sys.executable, "-X", "faulthandler", *sys.argv], env={**os.environ, "GUARDED": "1", "LD_PRELOAD": preload})
    sys.exit(status and f"It ended with status {status}."))");
    line("");
  } else if (check().mayOverrun) {
    line("import os, sys");
    line(
        "if \"MALLOC_CHECK_\" not in os.environ:  # With it, glibc aborts on freeing a block "
        "that was overrun.");
    line(
        "    os.path.isfile(globals().get(\"__file__\", \"\")) or sys.exit(\"Save this as a "
        "file, and run that.\")");
    line("    preload = \"libc_malloc_debug.so.0 \" + os.environ.get(\"LD_PRELOAD\", \"\")");
    line(
        "    os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "
        "\"MALLOC_CHECK_\": \"3\", \"LD_PRELOAD\": preload})");
    line("");
  }
  if (check().mayBeUnwritten && !check().onCuda()) line("import ctypes");
  if (check().mayHang) line("import faulthandler");
  if (needsUnits()) line("import math");
  for (const std::string_view module : modules) line(strCat("import ", module));
  for (const std::string& module : check().imports) line("import " + module);
  line("");
  if ((check().needsOneThread || graph().threads() > 1) && std::ranges::count(modules, "torch") > 0)
    line(strCat("torch.set_num_threads(", graph().threads(), ")  # As it was found."));
  if (check().onCuda() && std::ranges::count(modules, "torch") > 0)
    line(strCat(kFullPrecisionInPython));
  if (check().avoidsCudnn) {
    line("# This was found on emulated CUDA kernels, and has not been run on a GPU.");
    line("torch.backends.cudnn.enabled = False  # So that those kernels run.");
    if (callsAttention())
      line(
          "for name in 'flash', 'mem_efficient', 'cudnn':\n    getattr(torch.backends.cuda, "
          "f'enable_{name}_sdp')(False)");
  }
  if (check().mayBeUnwritten && check().onCuda()) {
    line("# The allocator reuses these blocks, so memory that is never written shows.");
    line("[torch.full([size], float('nan'), device='cuda') for size in [2**17] * 8 + [2**24]]");
  }
  if (check().mayBeUnwritten && !check().onCuda())
    line("ctypes.CDLL(None).mallopt(-6, 1)  # M_PERTURB: memory that is never written shows.");
  if (check().mayHang)
    line(strCat("faulthandler.dump_traceback_later(", kHangAlarmSeconds,
                ", exit=True)  # Ends the hang."));
  if (!needsUnits()) return;
  line("def drawn(seed, count, draw):");
  line("    state = [seed]");
  line(
      "    u = lambda: (state.append((state.pop() * 6364136223846793005 + 1442695040888963407) % "
      "2**64) or state[0] >> 11) / 2**53");
  line("    return [u(), *(draw(u) for _ in range(count))][1:]");
  line("");
}

std::string PythonWriter::number(double value) const { return toPython(value); }
std::string PythonWriter::list(const Shape& sizes) const { return toPython(sizes); }
std::string PythonWriter::function(std::string_view name) const { return strCat("torch.", name); }
std::string PythonWriter::channelsLast() const { return "memory_format=torch.channels_last"; }

std::string PythonWriter::options(DType dtype, bool onDevice) const {
  return strCat(dtype == DType::f32 ? "" : strCat(", dtype=torch.", info(dtype).torchName),
                onDevice && check().device != "cpu" ? ", device=" + toPython(check().device) : "");
}

std::string PythonWriter::nested(std::span<const double> values, std::span<const Index> shape,
                                 DType dtype) const {
  if (shape.empty())
    return isFloat(dtype) ? number(values[0]) : strCat(static_cast<Index>(values[0]));
  std::vector<std::string> rows;
  rows.reserve(shape[0]);
  const std::size_t length = values.size() / shape[0];
  for (Index row = 0; row < shape[0]; ++row)
    rows.push_back(nested(values.subspan(row * length, length), shape.subspan(1), dtype));
  return strCat('[', join(rows, ", "), ']');
}

std::string PythonWriter::listed(const Values& values, const Shape& shape, DType dtype,
                                 bool onDevice) const {
  if (values.empty()) return strCat("torch.empty(", list(shape), options(dtype, onDevice), ')');
  return strCat("torch.tensor(", nested(values, shape, dtype), options(dtype, onDevice), ')');
}

std::string PythonWriter::drawn(const Fill& fill, Index count, DType dtype) const {
  return strCat("torch.tensor(", drawnList(fill, count), options(workingType(dtype), true), ')',
                narrowed(dtype));
}

std::string PythonWriter::narrowed(DType dtype) const {
  return isHalf(dtype) ? strCat(".to(torch.", info(dtype).torchName, ')') : "";
}

std::string PythonWriter::drawnList(const Fill& fill, Index count) const {
  const Values& a = fill.arguments;
  const std::string integral =
      a.size() == 2 ? strCat(number(a[0]), " + math.floor(u() * ", number(a[1] - a[0] + 1), ')')
                    : "";
  std::string draw = integral;
  if (fill.kind == FillKind::uniform)
    draw = strCat("(lambda t: ", number(a[0]), " * (1 - t) + ", number(a[1]), " * t)(u())");
  if (fill.kind == FillKind::wide)
    draw = strCat("(lambda e: math.ldexp(2 * u() - 1, int(e)))(", integral, ')');
  if (fill.kind == FillKind::choice)
    draw = strCat(toPython(a), "[math.floor(u() * ", a.size(), ")]");
  return strCat("drawn(", fill.seed, ", ", count, ", lambda u: ", draw, ')');
}

std::string PythonWriter::elementOf(const std::string& tensor, const Shape& position) const {
  return position.empty() ? tensor : strCat(tensor, '[', join(position, ", "), ']');
}

void PythonWriter::declare(const std::string& name, const std::string& value) {
  line(strCat(name, " = ", value));
}
void PythonWriter::statement(const std::string& text) { line(text); }
void PythonWriter::synchronize() { line("torch.cuda.synchronize()"); }

std::string PythonWriter::argumentText(const Argument::Value& given) const {
  const auto spell = [&]<class Value>(const Value& value) -> std::string {
    if constexpr (std::is_same_v<Value, std::monostate> || std::is_same_v<Value, From>) {
      return "None";
    } else if constexpr (std::is_same_v<Value, TensorRef>) {
      return textOf(value);
    } else if constexpr (std::is_same_v<Value, OutputMask>) {
      return value.gradients == 2 ? "[True, False]" : "[True, False, False]";
    } else if constexpr (std::is_same_v<Value, TensorList>) {
      std::vector<std::string> names(value.tensors.size());
      std::ranges::transform(value.tensors, names.begin(),
                             [&](TensorRef each) { return each ? textOf(each) : "None"; });
      if (value.parts == 1) return strCat('[', join(names, ", "), ']');
      return strCat(names[0], ".as_strided([", names[0], ".numel()], [1]).tensor_split(",
                    value.parts, ')');
    } else if constexpr (std::is_same_v<Value, DType>) {
      return strCat("torch.", info(value).torchName);
    } else {
      return toPython(value);
    }
  };
  return std::visit(spell, given);
}

std::string PythonWriter::callText(const Step& step) const {
  const PythonCall call = inPython(step, !check().isOfBindings);
  std::vector<std::string> arguments;
  arguments.reserve(call.positional.size() + call.keywords.size());
  for (const Argument& each : call.positional) arguments.push_back(argumentText(each.value));
  std::span<const Argument> keywords = call.keywords;
  const std::optional<Index> item = takeListItem(keywords);
  for (const Argument& each : keywords)
    arguments.push_back(strCat(each.name, '=', argumentText(each.value)));
  constexpr std::string_view kOwner = "Tensor";
  if (!call.function.starts_with(kOwner))
    return strCat(call.function, '(', join(arguments, ", "), ')',
                  item ? strCat('[', *item, ']') : "");
  return strCat(arguments[0], call.function.substr(kOwner.size()), '(',
                join(std::span(arguments).subspan(1), ", "), ')');
}

std::string PythonWriter::unpacking(const std::vector<std::string>& names) const {
  return join(names, ", ");
}

void PythonWriter::expectingError(const std::function<void()>& body) {
  line("try:");
  indented("    ", body);
  line("except (RuntimeError, ValueError, IndexError, MemoryError):");
  line("    pass  # The arguments are invalid, so an error is the right answer.");
  line("else:");
  line("    raise AssertionError(\"the invalid arguments were accepted\")");
}

void PythonWriter::differentiate(const std::vector<std::string>& outputs,
                                 const std::vector<std::string>& inputs,
                                 const std::vector<std::string>& cotangents) {
  const auto several = [](const std::vector<std::string>& names) {
    return names.size() == 1 ? names[0] : strCat('[', join(names, ", "), ']');
  };
  declare("grad", strCat("torch.autograd.grad(", several(outputs), ", ", several(inputs), ", ",
                         several(cotangents), ")[0]"));
}

void PythonWriter::assertType(const std::string& tensor, const TensorType& type) {
  const std::string made = strCat('(', tensor, ".shape, ", tensor, ".dtype)");
  line(strCat("assert ", made, " == (", list(type.shape), ", torch.", info(type.dtype).torchName,
              "), ", made));
}

void PythonWriter::assertClose() {
  if (check().equalInputElement)
    line("# The two elements have the same input and the same upstream gradient.");
  if (check().mayBeNonFinite)
    line("if actual.isfinite():  # An infinity times a zero weight may give NaN.");
  const std::string arguments =
      strCat("(actual.double(), expected", check().equalInputElement ? ".double()" : "",
             ", rtol=0, atol=", check().tolerance, ", equal_nan=True)");
  // A Python backend may be older than assert_close.
  line(strCat(check().mayBeNonFinite ? "    " : "",
              !check().isOfBindings
                  ? "torch.testing.assert_close" + arguments
                  : strCat("assert torch.allclose", arguments, ", (actual, expected)")));
}

void PythonWriter::writeLeakProbe(ValueId id, const std::string& call) {
  const LeakProbe& probe = graph().callOptionsOf(id).ask;
  if (!check().isOfBindings || !graph().probesForLeaks(id)) return;
  std::vector<std::string> watched;
  for (const ValueId operand : graph().operandIds(id)) watched.push_back(nameOf(operand));
  if (probe.of == LeakProbe::Of::call) {
    line("ask = lambda: " + call);
  } else {
    const std::string_view owner = LeakProbe::kNames[static_cast<std::size_t>(probe.of)];
    watched = {nameOf(id) + (probe.of == LeakProbe::Of::tensor ? "" : strCat('.', owner))};
    const std::string member = strCat(watched[0], '.', probe.name);
    line(strCat("ask = lambda: ", member, "() if callable(", member, ") else ", member));
  }
  line("import sys");
  line(strCat("watched = [", join(watched, ", "),
              ", ask()] * 100  # So that none is freed too soon."));
  line("counts = []");
  line("for _ in range(4):");
  line("    for _ in range(7):");
  line("        ask()");
  line(strCat("    counts.append([sys.getrefcount(each) + 0.0 for each in watched[:",
              watched.size() + 1, "]])"));
  line("for each, (a, b, c, d) in zip(watched, zip(*counts)):");
  line(
      "    assert not b - a == c - b == d - c != 0, f\"the references to a {type(each).__name__} "
      "change by {(b - a) / 7:+g} with each call\"");
}

std::string emitPython(const Graph& graph, const Check& check) {
  return PythonWriter(graph, check).script();
}

std::string emitPythonAround(const Graph& graph, const Check& check, const BackendLines& lines) {
  return PythonWriter(graph, check).scriptAround(lines);
}

}  // namespace opdrift
