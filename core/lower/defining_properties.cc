#include "core/lower/defining_properties.h"

#include <algorithm>

namespace opdrift {
namespace {

class Definition {
 public:
  Definition(const AtenCall& call, const Schema& schema,
             const std::map<std::string_view, Shape>& shapes, LoweredCall& out)
      : call_(call), schema_(schema), shapes_(shapes), out_(out) {}

  // Values with their indices, which for ties may be any.
  bool selection() {
    if (schema_.returns.size() != 2 || shapeOf(0).empty()) return false;
    const TensorRef values = makeCall();
    const Index dim = given<Index>("dim", -1);
    const bool hasKeepdim =
        std::ranges::count(schema_.arguments, "keepdim", &ArgumentSchema::name) > 0;
    TensorRef indices = values.later(1);
    if (hasKeepdim && !given("keepdim", false))
      indices = out_.add("unsqueeze", {{"self", indices}, {"dim", dim}});
    const TensorRef picked = ofPair("reshape_as", gather(dim, indices), values);
    equate(picked, values);
    if (given("sorted", true)) return keep({values, picked});
    return keep({sorted(values, dim, false), sorted(picked, dim, false)});
  }

  // The other results are scratch for the backward pass.
  bool first() { return keep({makeCall()}); }

  // Outside training, the saved statistics are scratch too.
  bool batchNorm() { return !given("training", false) && first(); }

  bool argsort() {
    const Index dim = given<Index>("dim", -1);
    const TensorRef values = gather(dim, makeCall());
    equate(values, sorted(operand(0), dim, given("descending", false)));
    return keep({values});
  }

  bool eigh() {
    if (!given("compute_v", true)) return false;
    const TensorRef values = makeCall();
    const TensorRef vectors = values.later(1);
    const TensorRef whole = times(scaled(vectors, values), adjoint(vectors));
    equate(whole, operand(0));
    equate(times(adjoint(vectors), vectors), identityLike(vectors, out_));
    return keep({values, whole});
  }

  // Eigenvalues come in any order, so only sums of their powers are compared.
  bool eig() {
    const TensorRef values = makeCall();
    const TensorRef matrix = ofPair("type_as", operand(0), values);
    const TensorRef sum = sumOf(values);
    const TensorRef squares = sumOf(ofPair("mul.Tensor", values, values));
    equate(sum, sumOf(diagonalOf(matrix)));
    equate(squares, sumOf(diagonalOf(times(matrix, matrix))));
    if (schema_.returns.size() == 2)
      equate(times(matrix, values.later(1)), scaled(values.later(1), values));
    return keep({sum, squares});
  }

  bool svd() {
    const Shape& shape = shapeOf(0);
    if (shape.size() < 2 || !given("compute_uv", true)) return false;
    const TensorRef u = makeCall();
    const TensorRef vh = schema_.name == "svd" ? adjoint(u.later(2)) : u.later(2);
    const auto thin = [&](TensorRef factor, Index dim) {
      const Index rank = std::min(shape.end()[-1], shape.end()[-2]);
      return out_.add("narrow",
                      {{"self", factor}, {"dim", dim}, {"start", Index{0}}, {"length", rank}});
    };
    const TensorRef whole = times(scaled(thin(u, -1), u.later(1)), thin(vh, -2));
    equate(whole, operand(0));
    return keep({u.later(1), whole});
  }

  bool qr() {
    const TensorRef q = makeCall();
    const TensorRef gram = times(adjoint(q.later(1)), q.later(1));
    equate(gram, times(adjoint(operand(0)), operand(0)));
    if (given<std::string>("mode", "") != "r") equate(times(q, q.later(1)), operand(0));
    return keep({gram});
  }

  bool lu() {
    TensorRef p = makeCall();
    if (schema_.name != "linalg_lu")
      p = out_.add({"lu_unpack", {{"LU_data", p}, {"LU_pivots", p.later(1)}}}, 3);
    const TensorRef whole = times(p, times(p.later(1), p.later(2)));
    equate(whole, operand(0));
    return keep({whole});
  }

  bool cholesky() {
    const TensorRef factor = makeCall();
    const TensorRef other = adjoint(factor);
    equate(given("upper", false) ? times(other, factor) : times(factor, other), operand(0));
    return keep({factor});
  }

  bool inverse() {
    const TensorRef result = makeCall();
    equate(times(operand(0), result), identityLike(result, out_));
    return keep({result});
  }

  bool solve() {
    if (shapeOf(0).size() != shapeOf(1).size()) return false;
    const TensorRef x = makeCall();
    equate(given("left", true) ? times(operand(0), x) : times(x, operand(0)), operand(1));
    return keep({x});
  }

  // A product of float8 matrices, each of which stands for itself times its scale.
  bool scaledProduct() {
    // The recipes 0 and 1 are one scale for the tensor, and one for each row.
    const auto isPlain = [&](std::string_view scale, std::string_view recipe) {
      const Shape recipes = given(recipe, Shape{0});
      return given(scale, TensorList{{TensorRef{}}}).tensors.size() == 1 && recipes.size() == 1 &&
             recipes[0] <= 1;
    };
    if (!gives<DType>("out_dtype") || gives<TensorRef>("scale_result") ||
        !isPlain("scale_a", "recipe_a") || !isPlain("scale_b", "recipe_b"))
      return false;
    const TensorRef result = makeCall();
    const auto descaled = [&](int k, std::string_view name) {
      const TensorList scales = given(name, TensorList{{given(name, TensorRef{})}});
      const TensorRef wide = out_.add("_to_copy", {{"self", operand(k)}, {"dtype", DType::f64}});
      return ofPair("mul.Tensor", wide, scales.tensors.at(0));
    };
    const TensorRef left = descaled(0, "scale_a");
    TensorRef whole = times(left, descaled(1, "scale_b"));
    if (gives<TensorRef>("bias")) whole = ofPair("add.Tensor", whole, given("bias", TensorRef{}));
    equate(result, ofPair("type_as", whole, result));
    return keep({result});
  }

 private:
  template <class Value>
  bool gives(std::string_view name) const {
    const auto found = std::ranges::find(call_.arguments, name, &Argument::name);
    return found != call_.arguments.end() && std::holds_alternative<Value>(found->value);
  }

  template <class Value>
  Value given(std::string_view name, const Value& usual) const {
    return gives<Value>(name)
               ? std::get<Value>(std::ranges::find(call_.arguments, name, &Argument::name)->value)
               : usual;
  }

  TensorRef operand(int k) const { return std::get<TensorRef>(call_.arguments[k].value); }
  const Shape& shapeOf(int k) const { return shapes_.at(call_.arguments[k].name); }
  TensorRef makeCall() { return out_.add(call_, static_cast<int>(schema_.returns.size())); }
  void equate(TensorRef a, TensorRef b) { out_.identities.insert(out_.identities.end(), {a, b}); }

  bool keep(std::vector<TensorRef> results) {
    out_.results = std::move(results);
    return true;
  }

  TensorRef ofPair(const char* name, TensorRef self, TensorRef other) {
    return out_.add(name, {{"self", self}, {"other", other}});
  }
  TensorRef times(TensorRef a, TensorRef b) { return ofPair("matmul", a, b); }
  TensorRef adjoint(TensorRef x) { return out_.add("mH", {{"self", x}}); }
  TensorRef diagonalOf(TensorRef x) { return out_.add("linalg_diagonal", {{"A", x}}); }
  TensorRef sumOf(TensorRef x) {
    return out_.add("sum.dim_IntList", {{"self", x}, {"dim", Shape{-1}}});
  }
  // Each column by its factor.
  TensorRef scaled(TensorRef matrix, TensorRef factors) {
    return ofPair("mul.Tensor", matrix,
                  out_.add("unsqueeze", {{"self", factors}, {"dim", Index{-2}}}));
  }
  TensorRef gather(Index dim, TensorRef index) {
    return out_.add("gather", {{"self", operand(0)}, {"dim", dim}, {"index", index}});
  }
  TensorRef sorted(TensorRef x, Index dim, bool descending) {
    return out_.add({"sort", {{"self", x}, {"dim", dim}, {"descending", descending}}}, 2);
  }

  const AtenCall& call_;
  const Schema& schema_;
  const std::map<std::string_view, Shape>& shapes_;
  LoweredCall& out_;
};

}  // namespace

bool addWithProperty(std::string_view property, const AtenCall& call, const Schema& schema,
                     const std::map<std::string_view, Shape>& shapes, LoweredCall& out) {
  static const std::map<std::string_view, bool (Definition::*)()> properties{
      {"first", &Definition::first},
      {"batch_norm", &Definition::batchNorm},
      {"selection", &Definition::selection},
      {"argsort", &Definition::argsort},
      {"eigh", &Definition::eigh},
      {"eig", &Definition::eig},
      {"svd", &Definition::svd},
      {"qr", &Definition::qr},
      {"lu", &Definition::lu},
      {"cholesky", &Definition::cholesky},
      {"inverse", &Definition::inverse},
      {"solve", &Definition::solve},
      {"scaled_product", &Definition::scaledProduct}};
  return !property.empty() && (Definition(call, schema, shapes, out).*properties.at(property))();
}

TensorRef identityLike(TensorRef matrices, LoweredCall& out) {
  const TensorRef diagonal = out.add("linalg_diagonal", {{"A", matrices}});
  return out.add("diag_embed", {{"self", out.add("ones_like", {{"self", diagonal}})}});
}

}  // namespace opdrift
