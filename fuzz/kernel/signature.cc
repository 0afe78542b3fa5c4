#include "fuzz/kernel/signature.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/ir/edit.h"
#include "core/ir/limits.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"

namespace opdrift::kernel {
namespace {

using Kind = Domain::Kind;

Shape shapeAt(const Extents& extents, const Shape& sizes) {
  Shape shape;
  for (const Extent& extent : extents) shape.push_back(extent.at(sizes));
  return shape;
}

// Each repeated value gives way to the next one that is free.
void makeDistinct(std::span<double> row, double low, double high) {
  require(static_cast<double>(row.size()) <= high - low + 1, "too few values to choose from");
  std::set<double> unused;
  for (Index i = 0; i < std::ssize(row); ++i) unused.insert(low + static_cast<double>(i));
  for (const double value : row) unused.erase(value);
  std::set<double> seen;
  for (double& value : row) {
    if (!seen.insert(value).second) value = unused.extract(unused.begin()).value();
  }
}

void putInOrder(Input& input, Kind kind, double low, double high) {
  Contents& contents = input.contents;
  contents.layout.expanded.clear();
  resize(input, input.type.shape);
  const Values stored = storedValues(contents, input.type);
  Values values = stored;
  const Index length = input.type.rank() > 0 ? input.type.size(-1) : 1;
  for (Index start = 0; start < std::ssize(values); start += length) {
    const std::span<double> row = std::span(values).subspan(start, length);
    if (kind == Kind::distinct) {
      makeDistinct(row, low, high);
      continue;
    }
    std::ranges::sort(row);
    if (kind != Kind::offsets) continue;
    row.front() = low;
    row.back() = high;
  }
  if (values != stored) contents = {{FillKind::values, std::move(values)}, {}, contents.layout};
}

void confine(Input& input, const Domain& domain, const Shape& sizes) {
  if (domain.kind == Kind::free) return;
  const double high = domain.highest ? static_cast<double>(domain.highest->at(sizes)) : domain.high;
  const double low = std::min(domain.low, high);
  const auto clamp = [&](double& value) {
    if (std::ranges::count(domain.special, value) > 0) return;
    value = domain.kind == Kind::choices ? domain.special.back() : std::clamp(value, low, high);
  };
  Fill& fill = input.contents.fill;
  const bool spansRange = fill.kind == FillKind::uniform || fill.kind == FillKind::integers;
  require(fill.kind != FillKind::wide && fill.kind != FillKind::ramp &&
              (!spansRange || domain.kind != Kind::choices),
          "such a fill may leave the domain");
  for (double& value : fill.arguments) {
    if (spansRange) {
      value = std::clamp(value, low, high);
    } else {
      clamp(value);
    }
  }
  for (Patch& patch : input.contents.patches) clamp(patch.value);
  if (domain.kind >= Kind::distinct) putInOrder(input, domain.kind, low, high);
}

Fill plainFill(const Parameter& parameter, Index seed) {
  const Domain& domain = parameter.domain;
  if (domain.kind == Kind::choices) return {FillKind::choice, domain.special, seed};
  if (isFloat(parameter.dtype)) return {FillKind::uniform, {domain.low, domain.high}, seed};
  // Repair cuts this down to the size.
  return {FillKind::integers, {domain.low, domain.highest ? 0x1p31 : domain.high}, seed};
}

}  // namespace

Index Size::fitted(Index wanted) const {
  if (!choices.empty())
    return std::ranges::min(choices, {}, [&](Index size) { return std::abs(size - wanted); });
  const Index rounded = (wanted + step / 2) / step * step;
  return std::clamp(rounded, (least + step - 1) / step * step, most / step * step);
}

Shape Signature::exampleSizes() const {
  Shape example;
  for (const Size& size : sizes) example.push_back(size.fitted(size.example));
  return example;
}

double Signature::footprint(const Shape& sizes) const {
  double largest = 1;
  for (const Parameter& parameter : parameters)
    largest = std::max(largest, extentOf(shapeAt(parameter.shape, sizes)));
  for (const Extents& temporary : temporaries)
    largest = std::max(largest, extentOf(shapeAt(temporary, sizes)));
  return largest;
}

Call Signature::plainCall(const Shape& sizes, DType dtype) const {
  Call call{sizes, dtype};
  Index seed = 0;
  for (const Parameter& parameter : parameters) {
    call.operands.push_back(
        {{parameter.dtype == dtypes[0] ? dtype : parameter.dtype, shapeAt(parameter.shape, sizes)},
         {plainFill(parameter, ++seed)},
         parameter.requiresGrad});
  }
  for (const int rank : resultRanks)
    call.cotangents.push_back(
        {{DType::f32, Shape(rank, 2)}, {{FillKind::uniform, {-1, 1}, ++seed}}});
  return call;
}

std::optional<Call> Signature::repaired(Call call) const {
  if (call.sizes.size() != sizes.size() || call.operands.size() != parameters.size() ||
      call.cotangents.size() != resultRanks.size() || std::ranges::count(dtypes, call.dtype) == 0)
    return std::nullopt;
  for (std::size_t i = 0; i < sizes.size(); ++i) call.sizes[i] = sizes[i].fitted(call.sizes[i]);
  if (footprint(call.sizes) > limits::kTensorElements) return std::nullopt;
  try {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Parameter& parameter = parameters[i];
      Input& input = call.operands[i];
      input.type.dtype = parameter.dtype == dtypes[0] ? call.dtype : parameter.dtype;
      input.requiresGrad = parameter.requiresGrad;
      if (parameter.isWritten) input.contents.layout.expanded.clear();
      if (!variesLayouts) input.contents.layout = {};
      resize(input, shapeAt(parameter.shape, call.sizes));
      confine(input, parameter.domain, call.sizes);
      checkContents(input.contents, input.type);
    }
  } catch (const BadInput&) {
    return std::nullopt;
  }
  return call;
}

std::string recipeOf(const Input& input) {
  const std::string line = printStatement({{"x", input}}, 0);
  return std::string(trim(line.substr(line.find("input ") + 6)));
}

Input parseRecipe(std::string_view recipe) {
  require(recipe.find_first_of("\r\n") == std::string_view::npos, "a recipe is one line");
  const Program program =
      parseAnySize(strCat("opdrift 1\nx = input ", recipe, "\ny = abs(x)\nend\n"));
  const Input& input = *program[0].input();
  checkContents(input.contents, input.type);
  return input;
}

}  // namespace opdrift::kernel
