#include "core/ops/attributes.h"

#include <algorithm>

#include "core/ir/print.h"

namespace opdrift {
namespace {

template <class Exact>
bool assign(Exact& member, const Literal& literal, int /*axes*/) {
  const auto* value = std::get_if<Exact>(&literal);
  if (value != nullptr) member = *value;
  return value != nullptr;
}

bool assign(double& member, const Literal& literal, int axes) {
  const auto* integral = std::get_if<Index>(&literal);
  if (integral != nullptr) member = static_cast<double>(*integral);
  return integral != nullptr || assign<double>(member, literal, axes);
}

template <class Number>
bool assign(std::vector<Number>& member, const Literal& literal, int axes) {
  if (Number lone{}; axes > 0 && assign(lone, literal, 0)) {
    member.assign(axes, lone);
  } else if (const auto* integral = std::get_if<Shape>(&literal)) {
    member.assign(integral->begin(), integral->end());
  } else if (const auto* same = std::get_if<std::vector<Number>>(&literal)) {
    member = *same;
  } else {
    return false;
  }
  return axes == 0 || std::ssize(member) == axes;
}

std::string describe(const Field& field) {
  constexpr std::array<std::string_view, 6> kKinds{
      "true or false", "a whole number",          "a number",
      "a word",        "a list of whole numbers", "a list of numbers"};
  return strCat(kKinds[field.member.index()],
                field.axes > 0 ? strCat(" with one for each of ", field.axes, " axes") : "");
}

}  // namespace

Field setAttribute(const OpDef& op, const Fields& fields, const Attribute& attribute) {
  const auto field = std::ranges::find(fields, attribute.name, &Field::name);
  if (field == fields.end()) {
    std::vector<std::string> names;
    names.reserve(fields.size());
    for (const Field& known : fields) names.emplace_back(known.name);
    require(!fields.empty(), op.name, " takes no attributes");
    refuse(op.name, " has no attribute ", quote(attribute.name), "; ",
           suggest(attribute.name, names));
  }
  const auto set = [&](auto* member) { return assign(*member, attribute.value, field->axes); };
  if (!std::visit(set, field->member)) {
    refuse(field->name, " must be ", describe(*field), ", not ", quote(print(attribute.value)));
  }
  return *field;
}

std::unique_ptr<BoundOp> bindAttributes(const OpDef& op, const Attributes& attributes) {
  std::unique_ptr<BoundOp> boundOp = op.make();
  boundOp->definition = &op;
  const Fields fields = boundOp->fields();
  for (const Attribute& attribute : attributes) setAttribute(op, fields, attribute);
  for (const Field& field : fields) {
    if (field.required &&
        std::ranges::find(attributes, field.name, &Attribute::name) == attributes.end()) {
      refuse(op.name, " needs the attribute ", field.name, ", ", describe(field));
    }
  }
  return boundOp;
}

void roundElements(BoundOp& boundOp) {
  const auto round = [](double& value) {
    if (std::isfinite(static_cast<float>(value))) value = static_cast<float>(value);
  };
  for (const Field& field : boundOp.fields()) {
    if (!field.isElement) continue;
    if (double* const* one = std::get_if<double*>(&field.member)) round(**one);
    if (Values* const* list = std::get_if<Values*>(&field.member))
      std::ranges::for_each(**list, round);
  }
}

Literal valueOf(const Field& field) {
  return std::visit([](auto* member) { return Literal(*member); }, field.member);
}

Attributes attributesOf(const OpDef& op, BoundOp& boundOp) {
  const std::unique_ptr<BoundOp> plain = op.make();
  const Fields defaults = plain->fields();
  const Fields fields = boundOp.fields();
  Attributes attributes;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    Literal value = valueOf(fields[i]);
    if (fields[i].required || value != valueOf(defaults[i])) {
      attributes.push_back({std::string(fields[i].name), std::move(value)});
    }
  }
  return attributes;
}

int checkedAxis(std::string_view name, Index axis, int rank) {
  const int axes = std::max(rank, 1);
  require(axis >= -axes && axis < axes, name, " is ", axis, "; for this operand it must be from ",
          -axes, " to ", axes - 1);
  return static_cast<int>(axis < 0 ? axis + axes : axis);
}

void checkExact(std::string_view name, double value, DType dtype) {
  if (isFloat(dtype) && sameValue(roundTo(dtype, value), value)) return;
  require(sameValue(roundTo(dtype, value), value) &&
              (isFloat(dtype) || (value >= lowest(dtype) && value <= info(dtype).largest)),
          name, " is ", value, "; it must be a value that ", info(dtype).name, " holds exactly",
          isFloat(dtype) ? strCat(", such as ", roundTo(dtype, value)) : "");
}

void checkScalar(std::string_view name, double value, DType dtype) {
  if (!isFloat(dtype)) return checkExact(name, value, dtype);
  require(std::abs(value) <= info(dtype).largest, name, " is ", value,
          "; it must be a finite number that fits ", info(dtype).name);
}

}  // namespace opdrift
