#include "core/emit/writer.h"
#include "core/ops/kits/python.h"

namespace opdrift {
namespace {

class PythonWriter : public Writer {
 public:
  using Writer::Writer;

  std::string script() {
    writeImports();
    writeBody();
    return join(lines(), "\n") + '\n';
  }

 private:
  void writeImports() {
    if (check().mayOverrun) {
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
    if (check().mayBeUnwritten) line("import ctypes");
    if (check().mayHang) line("import faulthandler");
    if (needsUnits()) line("import math");
    line("import torch");
    line("import torch.nn.functional as F");
    line("");
    if (check().mayBeUnwritten)
      line("ctypes.CDLL(None).mallopt(-6, 1)  # M_PERTURB: memory that is never written shows.");
    if (check().mayHang)
      line(cat("faulthandler.dump_traceback_later(", kHangAlarmSeconds,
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

  std::string number(double value) const override { return toPython(value); }
  std::string list(const Shape& sizes) const override { return toPython(sizes); }
  std::string function(std::string_view name) const override { return cat("torch.", name); }
  std::string channelsLast() const override { return "memory_format=torch.channels_last"; }

  std::string options(DType dtype, bool onDevice) const override {
    return cat(dtype == DType::f32 ? "" : cat(", dtype=torch.", info(dtype).torchName),
               onDevice && check().onCuda ? ", device=\"cuda\"" : "");
  }

  std::string nested(std::span<const double> values, std::span<const Index> shape,
                     DType dtype) const {
    if (shape.empty())
      return isFloat(dtype) ? number(values[0]) : cat(static_cast<Index>(values[0]));
    std::vector<std::string> rows;
    rows.reserve(shape[0]);
    const std::size_t length = values.size() / shape[0];
    for (Index row = 0; row < shape[0]; ++row)
      rows.push_back(nested(values.subspan(row * length, length), shape.subspan(1), dtype));
    return cat('[', join(rows, ", "), ']');
  }

  std::string listed(const Values& values, const Shape& shape, DType dtype,
                     bool onDevice) const override {
    if (values.empty()) return cat("torch.empty(", list(shape), options(dtype, onDevice), ')');
    return cat("torch.tensor(", nested(values, shape, dtype), options(dtype, onDevice), ')');
  }

  std::string drawn(const Fill& fill, Index count, DType dtype) const override {
    const Values& a = fill.arguments;
    const std::string whole =
        a.size() == 2 ? cat(number(a[0]), " + math.floor(u() * ", number(a[1] - a[0] + 1), ')')
                      : "";
    std::string draw = whole;
    if (fill.kind == FillKind::uniform)
      draw = cat("(lambda t: ", number(a[0]), " * (1 - t) + ", number(a[1]), " * t)(u())");
    if (fill.kind == FillKind::wide)
      draw = cat("(lambda e: math.ldexp(2 * u() - 1, int(e)))(", whole, ')');
    if (fill.kind == FillKind::choice)
      draw = cat(toPython(a), "[math.floor(u() * ", a.size(), ")]");
    return cat("torch.tensor(drawn(", fill.seed, ", ", count, ", lambda u: ", draw, ')',
               options(dtype, true), ')');
  }

  std::string elementOf(const std::string& tensor, const Shape& position) const override {
    return position.empty() ? tensor : cat(tensor, '[', join(position, ", "), ']');
  }

  void declare(const std::string& name, const std::string& value) override {
    line(cat(name, " = ", value));
  }
  void statement(const std::string& text) override { line(text); }
  void synchronize() override { line("torch.cuda.synchronize()"); }

  std::string callText(const AtenCall& call, const NameOf& nameOf,
                       const std::string& out) const override {
    return cat("torch.ops.aten.", call.name,
               out.empty() && !call.overload.empty() ? '.' + call.overload : "", '(',
               join(pythonArguments(call, nameOf), ", "), out.empty() ? "" : ", out=", out, ')');
  }

  std::string ownSpelling(const Operation& operation,
                          std::span<const std::string> operands) const override {
    return operation.python(operands);
  }

  std::string pairOf(const std::string& first, const std::string& second) const override {
    return cat(first, ", ", second);
  }

  void expectingError(const std::function<void()>& body) override {
    line("try:");
    indented("    ", body);
    line("except (RuntimeError, ValueError, IndexError, MemoryError):");
    line("    pass  # The arguments are invalid, so an error is the right answer.");
    line("else:");
    line("    raise AssertionError(\"the invalid arguments were accepted\")");
  }

  void differentiate(const std::vector<std::string>& outputs,
                     const std::vector<std::string>& inputs,
                     const std::vector<std::string>& cotangents) override {
    const auto several = [](const std::vector<std::string>& names) {
      return names.size() == 1 ? names[0] : cat('[', join(names, ", "), ']');
    };
    declare("grad", cat("torch.autograd.grad(", several(outputs), ", ", several(inputs), ", ",
                        several(cotangents), ")[0]"));
  }

  void assertType(const std::string& tensor, const TensorType& type) override {
    const std::string made = cat('(', tensor, ".shape, ", tensor, ".dtype)");
    line(cat("assert ", made, " == (", list(type.shape), ", torch.", info(type.dtype).torchName,
             "), ", made));
  }

  void assertClose() override {
    if (check().twin)
      line("# The two elements have the same input and the same upstream gradient.");
    if (check().mayBeNonFinite)
      line("if actual.isfinite():  # An infinity times a zero weight may give NaN.");
    line(cat(check().mayBeNonFinite ? "    " : "",
             "torch.testing.assert_close(actual.double(), expected",
             check().twin ? ".double()" : "", ", rtol=0, atol=", check().tolerance,
             ", equal_nan=True)"));
  }
};

}  // namespace

std::string emitPython(const Graph& graph, const Check& check) {
  return PythonWriter(graph, check).script();
}

}  // namespace opdrift
