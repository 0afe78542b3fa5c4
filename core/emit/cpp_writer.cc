#include "core/emit/cpp_writer.h"

#include <algorithm>

#include "core/emit/guard_pages.h"
#include "core/ops/call_lists.h"

namespace opdrift {

std::string CppWriter::script() {
  writeBody();
  return wholeFile();
}

std::string CppWriter::wholeFile(std::string_view helpers) const {
  std::string out =
      "// c++ -std=c++20 repro.cpp -I$TORCH/include -I$TORCH/include/torch/csrc/api/include \\\n"
      "//   -L$TORCH/lib -Wl,-rpath,$TORCH/lib,--no-as-needed -ltorch -ltorch_cpu -lc10 && "
      "./a.out\n"
      "#include <torch/torch.h>\n";
  if (check().needsMemcheck)
    out.insert(0, strCat("// The stray access shows only with: ", kMemcheckCommand, " ./a.out\n"));
  if (check().mayBeUnwritten && !check().onCuda()) out += "#include <malloc.h>\n";
  if (check().mayHang || check().mayOverrun) out += "#include <unistd.h>\n";
  if (check().needsGuardPages) out += strCat('\n', kGuardPagesSource, '\n');
  if (needsUnits()) {
    out += R"(
template <class Draw>
torch::Tensor drawn(uint64_t state, int64_t count, Draw draw) {
  const auto u = [&] { return ((state = state * 6364136223846793005U + 1442695040888963407U) >> 11) * 0x1p-53; };
  u();
  std::vector<double> values(count);
  for (double& value : values) value = draw(u);
  return torch::tensor(values, torch::kFloat64);
}
)";
  }
  out += helpers;
  out += check().mayOverrun ? "\nint main(int, char** argv) {\n" : "\nint main() {\n";
  if (check().mayOverrun) {
    out +=
        R"(  if (!getenv("MALLOC_CHECK_")) {  // With it, glibc aborts on freeing a block that was overrun.
    const char* preload = getenv("LD_PRELOAD");
    setenv("LD_PRELOAD", (std::string("libc_malloc_debug.so.0 ") + (preload ? preload : "")).c_str(), 1);
    setenv("MALLOC_CHECK_", "3", 1);
    execv("/proc/self/exe", argv);
  }
)";
  }
  if (check().needsOneThread || graph().threads() > 1)
    out += strCat("  at::set_num_threads(", graph().threads(), ");  // As it was found.\n");
  if (check().onCuda()) {
    out += R"(  auto& context = at::globalContext();  // Full precision, as it was found.
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(false);
  context.setAllowFP16ReductionCuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
)";
  }
  if (check().avoidsCudnn) {
    out +=
        "  // This was found on emulated CUDA kernels, and has not been run on a GPU.\n"
        "  context.setUserEnabledCuDNN(false);  // So that those kernels run.\n";
    if (callsAttention())
      out +=
          "  context.setSDPUseFlash(false);\n  context.setSDPUseMemEfficient(false);\n  "
          "context.setSDPUseCuDNN(false);\n";
  }
  if (check().mayBeUnwritten && check().onCuda()) {
    out +=
        "  // The allocator reuses these blocks, so memory that is never written shows.\n"
        "  for (int size : {1 << 18, 1 << 24}) torch::full({size}, NAN, torch::kCUDA);\n";
  }
  if (check().mayBeUnwritten && !check().onCuda())
    out += "  mallopt(M_PERTURB, 1);  // Memory that is never written shows.\n";
  if (check().mayHang) out += strCat("  alarm(", kHangAlarmSeconds, ");  // Ends the hang.\n");
  return strCat(out, "  ", join(lines(), "\n  "), "\n}\n");
}

std::string CppWriter::number(double value) const {
  if (std::isnan(value)) return "double(NAN)";
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  const std::string text = formatReal(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string CppWriter::numbers(const Values& values) const {
  std::vector<std::string> items(values.size());
  std::ranges::transform(values, items.begin(), [&](double value) { return number(value); });
  return strCat("std::vector<double>{", join(items, ", "), '}');
}

// Bare braces are ambiguous around a lone 0, and around nothing.
std::string CppWriter::list(const Shape& sizes) const {
  const bool isAmbiguous = sizes.empty() || sizes == Shape{0};
  return strCat(isAmbiguous ? "std::vector<int64_t>{" : "{", join(sizes, ", "), '}');
}

std::string CppWriter::function(std::string_view name) const { return strCat("torch::", name); }
std::string CppWriter::channelsLast() const { return "torch::MemoryFormat::ChannelsLast"; }

std::string CppWriter::scalarType(DType dtype) {
  constexpr std::array<std::string_view, 10> kNames{"Float64", "Float32", "Float16", "BFloat16",
                                                    "Int64",   "Int32",   "Int16",   "Int8",
                                                    "UInt8",   "Bool"};
  return strCat("torch::k", kNames[static_cast<std::size_t>(dtype)]);
}

std::string CppWriter::options(DType dtype, bool onDevice) const {
  return onDevice && check().onCuda()
             ? strCat(", torch::dtype(", scalarType(dtype), ").device(torch::kCUDA)")
             : ", " + scalarType(dtype);
}

std::string CppWriter::narrowed(DType dtype) const {
  return isHalf(dtype) ? strCat(".to(", scalarType(dtype), ')') : "";
}

std::string CppWriter::converted(const std::string& tensor, DType dtype, bool onDevice) const {
  return strCat(tensor,
                dtype == DType::f64 ? "" : strCat(".to(", scalarType(workingType(dtype)), ')'),
                narrowed(dtype), onDevice && check().onCuda() ? ".cuda()" : "");
}

std::string CppWriter::listed(const Values& values, const Shape& shape, DType dtype,
                              bool onDevice) const {
  return strCat(
      converted(strCat("torch::tensor(", numbers(values), ", torch::kFloat64)"), dtype, onDevice),
      shape.size() == 1 ? "" : strCat(".reshape(", list(shape), ')'));
}

std::string CppWriter::drawn(const Fill& fill, Index count, DType dtype) const {
  const Values& a = fill.arguments;
  const std::string integral =
      a.size() == 2 ? strCat(number(a[0]), " + std::floor(t * ", number(a[1] - a[0] + 1), ')') : "";
  std::string draw = integral;
  if (fill.kind == FillKind::uniform)
    draw = strCat(number(a[0]), " * (1 - t) + ", number(a[1]), " * t");
  if (fill.kind == FillKind::wide) draw = strCat("std::ldexp(2 * u() - 1, int(", integral, "))");
  if (fill.kind == FillKind::choice)
    draw = strCat("double(", numbers(a), "[size_t(t * ", a.size(), ")])");
  return converted(strCat("drawn(", fill.seed, ", ", count,
                          ", [](auto u) { const double t = u(); return ", draw, "; })"),
                   dtype, true);
}

std::string CppWriter::elementOf(const std::string& tensor, const Shape& position) const {
  return position.empty() ? tensor : strCat(tensor, '[', join(position, "]["), ']');
}

void CppWriter::declare(const std::string& name, const std::string& value) {
  statement(strCat("auto ", name, " = ", value));
}
void CppWriter::statement(const std::string& text) { line(text + ';'); }
void CppWriter::synchronize() { statement("torch::cuda::synchronize()"); }

std::string CppWriter::integral(Index value) const {
  return value == INT64_MIN ? "INT64_MIN" : strCat(value);
}

std::string CppWriter::argumentText(const Argument::Value& given) const {
  const auto spell = [&]<class Value>(const Value& argument) -> std::string {
    if constexpr (std::is_same_v<Value, std::monostate> || std::is_same_v<Value, From>) {
      return "c10::nullopt";
    } else if constexpr (std::is_same_v<Value, TensorRef>) {
      return textOf(argument);
    } else if constexpr (std::is_same_v<Value, OutputMask>) {
      return strCat("std::array<bool, ", argument.gradients, ">{true}");
    } else if constexpr (std::is_same_v<Value, TensorList>) {
      std::vector<std::string> names(argument.tensors.size());
      std::ranges::transform(argument.tensors, names.begin(),
                             [&](TensorRef each) { return textOf(each); });
      if (argument.parts > 1)
        return strCat(names[0], ".as_strided({", names[0], ".numel()}, {1}).tensor_split(",
                      argument.parts, ')');
      return strCat("at::TensorList{", join(names, ", "), '}');
    } else if constexpr (std::is_same_v<Value, bool>) {
      return argument ? "true" : "false";
    } else if constexpr (std::is_same_v<Value, Shape>) {
      std::vector<std::string> items(argument.size());
      std::ranges::transform(argument, items.begin(), [&](Index item) { return integral(item); });
      return strCat("std::vector<int64_t>{", join(items, ", "), '}');
    } else if constexpr (std::is_same_v<Value, Values>) {
      return numbers(argument);
    } else if constexpr (std::is_same_v<Value, double>) {
      return number(argument);
    } else if constexpr (std::is_same_v<Value, DType>) {
      return scalarType(argument);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      return strCat('"', argument, '"');
    } else {
      return strCat("int64_t{", integral(argument), '}');
    }
  };
  return std::visit(spell, given);
}

std::string CppWriter::indexListText(const TensorList& list) const {
  std::vector<std::string> items(list.tensors.size());
  std::ranges::transform(list.tensors, items.begin(),
                         [&](TensorRef each) { return each ? textOf(each) : "c10::nullopt"; });
  return strCat("c10::List<c10::optional<at::Tensor>>{", join(items, ", "), '}');
}

std::string CppWriter::callText(const Step& step) const {
  if (const auto* seed = std::get_if<Step::Seed>(&step.action))
    return strCat("torch::manual_seed(", seed->seed, ')');
  const auto& call = std::get<AtenCall>(step.action);
  std::span<const Argument> given = call.arguments;
  const std::optional<Index> item = takeListItem(given);
  const bool hasOut = given.back().name == "out";
  std::vector<std::string> arguments;
  if (hasOut) {
    arguments.push_back(argumentText(given.back().value));
    given = given.first(given.size() - 1);
  }
  // None is the default of every optional argument, and spelling it out can make a call
  // ambiguous.
  while (!call.overload().empty() && std::holds_alternative<std::monostate>(given.back().value))
    given = given.first(given.size() - 1);
  for (const Argument& argument : given) {
    const std::string text = isIndexList(argument)
                                 ? indexListText(std::get<TensorList>(argument.value))
                                 : argumentText(argument.value);
    // The overload that is named after this argument takes a Scalar there, and another a bool.
    arguments.push_back(argument.name == "correction" ? strCat("at::Scalar(", text, ')') : text);
  }
  if (hasOut || call.api == CppApi::function)
    return strCat("at::", call.base(), hasOut ? "_out(" : "(", join(arguments, ", "), ')',
                  item ? strCat(".at(", *item, ')') : "");
  return strCat(arguments[0], '.', call.base(), '(', join(std::span(arguments).subspan(1), ", "),
                ')');
}

std::string CppWriter::unpacking(const std::vector<std::string>& names) const {
  return strCat('[', join(names, ", "), ']');
}

void CppWriter::expectingError(const std::function<void()>& body) {
  line("try {");
  indented("  ", body);
  line("  std::cerr << \"the invalid arguments were accepted\\n\";");
  line("  std::exit(1);");
  line("} catch (const std::exception&) {  // The arguments are invalid, so that is right.");
  line("}");
}

void CppWriter::differentiate(const std::vector<std::string>& outputs,
                              const std::vector<std::string>& inputs,
                              const std::vector<std::string>& cotangents) {
  declare("grad", strCat("torch::autograd::grad({", join(outputs, ", "), "}, {", join(inputs, ", "),
                         "}, {", join(cotangents, ", "), "})[0]"));
}

void CppWriter::assertType(const std::string& tensor, const TensorType& type) {
  statement(strCat("TORCH_CHECK(", tensor, ".sizes().equals(", list(type.shape), ") && ", tensor,
                   ".scalar_type() == ", scalarType(type.dtype), ", \"got \", ", tensor,
                   ".sizes(), \" \", ", tensor, ".scalar_type())"));
}

void CppWriter::assertClose() {
  statement(strCat("TORCH_CHECK(",
                   check().mayBeNonFinite ? "!actual.isfinite().item<bool>() || " : "",
                   "torch::allclose(actual.to(torch::kFloat64), expected",
                   check().equalInputElement ? ".to(torch::kFloat64)" : "",
                   ", /*rtol=*/0, /*atol=*/", number(check().tolerance),
                   ", /*equal_nan=*/true),\n              \"expected\\n\", expected, \"\\nbut "
                   "got\\n\", actual)"));
}

std::string emitCpp(const Graph& graph, const Check& check) {
  return CppWriter(graph, check).script();
}

}  // namespace opdrift
