#include "core/generate/generic/operands.h"

#include <algorithm>
#include <map>

namespace opdrift {

// Diagonal and triangular matrices have repeated eigenvalues, or take a kernel's short cut.
static void drawPattern(Rng& rng, Input& input) {
  const Index size = input.type.size(-1);
  if (size < 2 || input.type.elements() > 256 || input.type.dtype == DType::boolean) return;
  const bool isTriangular = rng.chance(0.3);
  const Index most = rng.oneOf({1, 3});
  Values values(input.type.elements());
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index row = i / size % size;
    if (row == i % size || (isTriangular && row < i % size))
      values[i] = static_cast<double>(rng.between(1, most));
  }
  input.contents.layout.expanded.clear();
  input.contents.patches.clear();
  input.contents.fill = {FillKind::values, std::move(values)};
}

static DType dtypeOfKind(std::string_view kind, DType ofCall) {
  static const std::map<std::string_view, DType> fixed{
      {"f32", DType::f32},       {"bf16", DType::bf16},       {"bool", DType::boolean},
      {"bytes", DType::u8},      {"signed_bytes", DType::i8}, {"int32", DType::i32},
      {"ramp32", DType::i32},    {"ints", DType::i64},        {"ramp", DType::i64},
      {"index", DType::i64},     {"distinct", DType::i64},    {"uint64", DType::i64},
      {"prefix", DType::boolean}};
  return fixed.contains(kind) ? fixed.at(kind) : ofCall;
}

ValueId OperandSampler::append(Input input) {
  inputs_.push_back({strCat('x', inputs_.size()), std::move(input)});
  return static_cast<ValueId>(inputs_.size()) - 1;
}

bool OperandSampler::fillAs(std::string_view kind, const Shape& parameters, Input& input) {
  const Values given(parameters.begin(), parameters.end());
  Fill& fill = input.contents.fill;
  DType& dtype = input.type.dtype;
  const auto ranging = [&](double low, double high) {
    fill = isFloat(dtype) ? Fill{FillKind::uniform, {low, high}}
                          : Fill{FillKind::integers,
                                 {std::max(std::ceil(low), lowest(dtype)),
                                  std::min(std::ceil(high), info(dtype).largest)}};
    input.requiresGrad = dtype == style_.dtype && isFloat(dtype) && kind != "constant" &&
                         kind != "f32" && rng_.chance(style_.gradChance);
  };
  dtype = dtypeOfKind(kind, dtype);
  if (kind == "positive" || kind == "constant" || kind == "f32") {
    ranging(0.25, 3);
  } else if (kind == "bf16") {
    ranging(-2, 2);
  } else if (kind == "bytes" || kind == "signed_bytes") {
    fill = {FillKind::integers, {lowest(dtype), info(dtype).largest}};
  } else if (kind == "unit") {
    ranging(0.05, 0.95);
  } else if (kind == "within") {
    ranging(given.at(0), given.at(1));
  } else if (kind == "signs") {
    fill = {FillKind::choice, {1, std::max(-1.0, lowest(dtype))}};
  } else if (kind == "bool") {
    fill = {FillKind::integers, {0, 1}};
  } else if (kind == "prefix") {
    Values mask;
    while (std::ssize(mask) < input.type.elements()) {
      const std::size_t start = mask.size();
      mask.resize(start + rng_.between(1, input.type.size(-1)), 1);
      mask.resize(start + input.type.size(-1), 0);
    }
    fill = {FillKind::values, std::move(mask)};
    input.contents.layout.expanded.clear();
  } else if (kind == "index") {
    require(parameters.at(0) > 0 || input.type.elements() == 0, "an empty axis has no index");
    fill = {FillKind::integers, {0, std::max(given.at(0) - 1, 0.0)}};
  } else if (kind == "ints" || kind == "int32" || kind == "whole") {
    fill = {FillKind::integers, {given.at(0), std::max(given.at(0), given.at(1))}};
  } else if (kind == "ramp" || kind == "ramp32") {
    fill = {FillKind::ramp, given};
    input.contents.layout.expanded.clear();
  } else if (kind == "distinct") {
    require(input.type.elements() <= parameters.at(0) && parameters[0] <= 256,
            "there are too many indices");
    const Shape order = rng_.permutation(static_cast<int>(parameters[0]));
    fill = {FillKind::values, Values(order.begin(), order.begin() + input.type.elements())};
    input.contents.layout.expanded.clear();
  } else {
    return false;
  }
  if (fill.isRandom()) fill.seed = rng_.below(100000);
  return true;
}

std::vector<Wrapper> OperandSampler::drawWrappers(std::string_view kind, const TensorType& type) {
  const bool isComplex =
      kind == "complex" || (style_.isComplex && kind != "real" && kind != "sorted");
  std::vector<Wrapper> wrappers;
  if (isComplex) wrappers.push_back(Wrapper::complex);
  if (!kind.empty() && kind != "real" && kind != "complex") {
    const auto* named = std::ranges::find(kWrapperNames, kind);
    if (named == kWrapperNames.end())
      throw std::logic_error(strCat("there is no kind of tensor ", kind));
    wrappers.push_back(static_cast<Wrapper>(named - kWrapperNames.begin()));
  }
  if (!wrappers.empty() && isCast(wrappers.back())) return wrappers;
  const bool isDense = wrappers.empty() || wrappers.back() < Wrapper::coo;
  if (isDense && isFloat(type.dtype) && rng_.chance(style_.bitChance * (isComplex ? 4 : 1))) {
    wrappers.push_back(isComplex && rng_.chance(0.8) ? Wrapper::conj : Wrapper::neg);
  } else if (isDense && type.rank() > 0 && rng_.chance(style_.sparseChance)) {
    wrappers.push_back(type.rank() == 2 && rng_.chance(0.5) ? Wrapper::csr : Wrapper::coo);
  }
  return wrappers;
}

void OperandSampler::addData(std::string_view kind, const Input& blank, Binding binding,
                             Node& node) {
  const TensorType& type = blank.type;
  const std::vector<Wrapper>& wrappers = binding.wrappers = drawWrappers(kind, type);
  const bool isComplex = !wrappers.empty() && wrappers[0] == Wrapper::complex;
  const bool isSparse = !wrappers.empty() && wrappers.back() >= Wrapper::coo;
  const bool requiresGrad = isFloat(type.dtype) && rng_.chance(style_.gradChance);
  const auto earlier =
      std::ranges::find(data_, type, [&](ValueId id) { return inputs_[id].input()->type; });
  if (wrappers.empty() && earlier != data_.end() && rng_.chance(style_.reuseChance)) {
    node.operands.push_back(*earlier);
    node.bindings.push_back(std::move(binding));
    return;
  }
  const int zeroPart = isComplex && rng_.chance(0.15) ? rng_.oneOf({0, 1, 1}) : -1;
  for (int part = 0; part < (isComplex ? 2 : 1); ++part) {
    Input input = blank;
    input.requiresGrad = requiresGrad;
    if (part > 0) input.contents.layout = {};
    drawValues(rng_, style_.profile, input);
    if (type.rank() >= 2 && type.size(-1) == type.size(-2) && rng_.chance(0.08))
      drawPattern(rng_, input);
    if (isSparse && type.dtype != DType::boolean && rng_.chance(0.7))
      input.contents = {{FillKind::choice, {0, 0, 0, 1, 2, 3}, rng_.below(100000)}};
    // Branch cuts and special cases lie on the axes.
    if (part == zeroPart) input.contents = {{FillKind::constant, {0}}};
    node.operands.push_back(data_.emplace_back(append(std::move(input))));
    node.bindings.push_back(part == 0 ? binding
                                      : Binding{binding.argument, binding.position, {}, true});
  }
}

void OperandSampler::add(std::string_view text, Binding binding, Node& node) {
  constexpr double kMaxElements = 1 << 17;
  const bool isColumnMajor = text.ends_with(".T");
  if (isColumnMajor) text.remove_suffix(2);
  const std::size_t sizes = text.find('[');
  const std::size_t open = std::min(text.find('('), sizes);
  const std::string_view kind = text.substr(0, open);
  const Shape parameters =
      open < sizes ? expressions_.list(strCat('[', text.substr(open + 1, sizes - open - 2), ']'))
                   : Shape{};
  Input input{{style_.dtype, expressions_.list(text.substr(sizes))}};
  checkShape(input.type.shape);
  require(extentOf(input.type.shape) <= kMaxElements, "the tensor is too large");
  if (!style_.isContiguous) input.contents.layout = drawLayout(rng_, input.type.shape);
  if (isColumnMajor) input.contents.layout = {{1, 0}};
  if (kind.empty() && !data_.empty() && !style_.isComplex && rng_.chance(style_.promotionChance))
    input.type.dtype = rng_.oneOf({DType::f64, DType::f32, DType::i64, DType::i32, DType::boolean});
  if (!fillAs(kind, parameters, input)) return addData(kind, input, std::move(binding), node);
  node.operands.push_back(append(std::move(input)));
  node.bindings.push_back(std::move(binding));
}

}  // namespace opdrift
