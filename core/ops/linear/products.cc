// Products of matrices and vectors.

#include "core/ops/support/bilinear.h"
#include "core/ops/support/binary.h"

namespace opdrift {
namespace {

constexpr int kAnyRank = -1;

struct Form {
  int leftRank;
  int rightRank;
  bool hasBias = false;  // It comes first.
  bool isOuter = false;  // A column times a row.
};

// Both factors as batches of matrices.
struct Sizes {
  Shape leftBatch;
  Shape rightBatch;
  Index rows = 1;
  Index depth = 1;
  Index columns = 1;
};

class Product : public Bilinear {
 public:
  explicit Product(Form form) : form_(form) {}

  Fields fields() override {
    return form_.hasBias ? Fields{{"beta", &beta_}, {"alpha", &alpha_}} : Fields{};
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const TensorType& self = context.self;
    const auto length = [&](Index other) {
      return rng.chance(0.03) ? 0
                              : rng.length(2 * context.elementBudget / std::max<Index>(other, 1));
    };
    if (form_.hasBias) return drawFactors(context, length(self.elements() / 4));
    if (form_.isOuter) return context.operandSpecs.push_back({{length(self.elements())}});
    const Index rank = form_.rightRank == kAnyRank ? rng.between(1, 4) : form_.rightRank;
    Shape shape{self.size(-1)};
    if (rank > 1)
      shape.push_back(
          length(std::max(self.size(-1), self.elements() / std::max<Index>(self.size(-1), 1))));
    for (Index axis = 3; axis <= rank; ++axis) {
      const Index own = axis <= self.rank() ? self.size(-axis) : rng.between(1, 3);
      shape.insert(shape.begin(), form_.rightRank == kAnyRank && rng.chance(0.3) ? 1 : own);
    }
    context.operandSpecs.push_back({shape});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& left = operands[form_.hasBias ? 1 : 0].type;
    const TensorType& right = operands.back().type;
    const auto hasRank = [](const TensorType& type, int rank) {
      return rank == kAnyRank ? type.rank() > 0 : type.rank() == rank;
    };
    require(hasRank(left, form_.leftRank) && hasRank(right, form_.rightRank),
            "a factor has the wrong number of axes");
    const Sizes sizes = sizesOf(left, right);
    require(form_.isOuter || sizes.depth == right.size(right.rank() > 1 ? -2 : -1), "the shapes ",
            left.shape, " and ", right.shape, " cannot be multiplied");
    require(form_.leftRank == kAnyRank || sizes.leftBatch == sizes.rightBatch,
            "the batches must be equal");
    checkScalar("alpha", alpha_, dtype);
    checkScalar("beta", beta_, dtype);
    Shape shape = broadcastShape(sizes.leftBatch, sizes.rightBatch);
    if (left.rank() > 1 || form_.isOuter) shape.push_back(sizes.rows);
    if (right.rank() > 1 || form_.isOuter) shape.push_back(sizes.columns);
    require(!form_.hasBias || broadcastShape(shape, operands[0].type.shape) == shape,
            "the input must broadcast to ", shape);
    return shape;
  }

  double work(Operands operands, const TensorType& result) const override {
    return 2 * static_cast<double>(result.elements() *
                                   (form_.isOuter ? 1 : operands.end()[-2].type.size(-1)));
  }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    constexpr int kG = InnerCall::kCotangent;
    const int left = form_.hasBias ? 1 : 0;
    return {{"mm", {{left}, {left + 1}}},
            {"mm", {{kG}, {left + 1, true}}},
            {"mm", {{left, true}, {kG}}}};
  }

 private:
  void drawFactors(SampleContext& context, Index depth) {
    Rng& rng = context.rng;
    Shape result = context.self.shape;
    result.insert(result.begin(), (form_.isOuter ? 2 : form_.rightRank) - result.size(), 1);
    for (Index& size : result) size = size == 1 ? rng.between(1, 5) : size;
    Shape left = result;
    Shape right = result;
    if (form_.isOuter) {
      left = {result[0]};
      right = {result[1]};
    } else if (form_.rightRank == 1) {
      left.push_back(right[0] = depth);
    } else {
      left.back() = right.end()[-2] = depth;
    }
    context.operandSpecs = {{left}, {right}};
    for (double* scale : {&alpha_, &beta_}) {
      if (rng.chance(0.4))
        *scale =
            isFloat(context.self.dtype) ? rng.scalar() : roundTo(context.self.dtype, rng.scalar());
    }
  }

  Sizes sizesOf(const TensorType& left, const TensorType& right) const {
    if (form_.isOuter) return {{}, {}, left.size(0), 1, right.size(0)};
    const auto batchOf = [](const Shape& shape) {
      return Shape(shape.begin(), shape.end() - std::min<Index>(std::ssize(shape), 2));
    };
    return {batchOf(left.shape), batchOf(right.shape), left.rank() > 1 ? left.size(-2) : 1,
            left.size(-1), right.rank() > 1 ? right.size(-1) : 1};
  }

  Parts partsOf(const Evaluation& node) const override {
    return form_.hasBias ? Parts{1, 2, 0, node.type().shape, alpha_, beta_} : Parts{};
  }

  void forEachRun(const Evaluation& node,
                  const std::function<void(const Run&)>& visit) const override {
    const Parts parts = partsOf(node);
    const Sizes s = sizesOf(node.type(parts.left), node.type(parts.right));
    const Shape batch = broadcastShape(s.leftBatch, s.rightBatch);
    Shape rights(product(batch));
    forEachOffset(batch, broadcastStrides(s.rightBatch, batch),
                  [&](Index i, Index right) { rights[i] = right; });
    forEachOffset(batch, broadcastStrides(s.leftBatch, batch), [&](Index i, Index left) {
      for (Index row = 0; row < s.rows; ++row) {
        for (Index column = 0; column < s.columns; ++column) {
          visit({{(i * s.rows + row) * s.columns + column, (left * s.rows + row) * s.depth,
                  rights[i] * s.depth * s.columns + column},
                 {0, 1, s.columns},
                 s.depth});
        }
      }
    });
  }

  Form form_;
  double alpha_ = 1;
  double beta_ = 1;
};

// Bytes, summed in 32 bits.
struct IntegerProduct : Product {
  // CUDA takes only more than 16 rows, with a depth and columns that are multiples of this.
  static constexpr Index kTile = 8;

  IntegerProduct() : Product({2, 2}) {}

  static Shape drawForCuda(Rng& rng) { return {16 + rng.length(64), kTile * rng.length(16)}; }

  void draw(SampleContext& context) override {
    const Index depth = context.self.size(-1);
    if (depth % kTile != 0) return Product::draw(context);
    context.operandSpecs.push_back({{depth, kTile * context.rng.length(8)}});
  }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override { return {}; }
  std::optional<DType> resultDType() const override { return DType::i32; }
};

// `other` is the schema's name for the second factor.
bool plain(std::string_view name, const char* other, Form form) {
  const bool isAny = form.leftRank == kAnyRank;
  return registerOp<Product>({.name = name,
                              .family = "linear",
                              .self = {.minRank = isAny ? 1 : form.leftRank,
                                       .maxRank = isAny ? 5 : form.leftRank,
                                       .dtypes = AcceptedDTypes::numbers},
                              .minOperands = 2,
                              .operands = {"input", "other"},
                              .variants = kOut,
                              .aten = {strCat(name), {"self", {other, From{"other"}}}}},
                             form);
}

// `left` and `right` are the schema's names for the factors.
bool withBias(std::string_view name, const char* left, const char* right, Form form) {
  form.hasBias = true;
  return registerOp<Product>(
      {.name = name,
       .family = "linear",
       .self = {.maxRank = form.isOuter ? 2 : form.rightRank, .dtypes = AcceptedDTypes::numbers},
       .minOperands = 3,
       .operands = {"input", "left", "right"},
       .variants = kOutAndInPlace,
       .aten = {strCat(name),
                {"self", {left, From{"left"}}, {right, From{"right"}}, "beta", "alpha"}}},
      form);
}

const std::array kRegistered{
    plain("matmul", "other", {kAnyRank, kAnyRank}),
    plain("mm", "mat2", {2, 2}),
    plain("bmm", "mat2", {3, 3}),
    plain("mv", "vec", {2, 1}),
    plain("dot", "tensor", {1, 1}),
    plain("outer", "vec2", {.leftRank = 1, .rightRank = 1, .isOuter = true}),
    registerOp<IntegerProduct>({.name = "int_mm",
                                .family = "linear",
                                .self = {.minRank = 2,
                                         .maxRank = 2,
                                         .dtypes = AcceptedDTypes::bytes,
                                         .drawSpecialShape = IntegerProduct::drawForCuda},
                                .minOperands = 2,
                                .operands = {"input", "other"},
                                .differentiable = false,
                                .aten = {"_int_mm", {"self", {"mat2", From{"other"}}}},
                                .python = "torch._int_mm"}),
    withBias("addmm", "mat1", "mat2", {2, 2}),
    withBias("addmv", "mat", "vec", {2, 1}),
    withBias("baddbmm", "batch1", "batch2", {3, 3}),
    withBias("addr", "vec1", "vec2", {.leftRank = 1, .rightRank = 1, .isOuter = true}),
};

}  // namespace
}  // namespace opdrift
