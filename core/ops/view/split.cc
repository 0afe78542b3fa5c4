// One piece of a split, into equal sizes or into listed ones.

#include <numeric>

#include "core/ops/call_lists.h"
#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

struct Split : MovementAlong {
  Index size = 0;
  Shape sizes;
  Index piece = 0;

  Fields fields() override {
    return fieldsWith({{"split_size", &size}, {"split_sizes", &sizes}, {"piece", &piece}});
  }

  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    Rng& rng = context.rng;
    Index left = context.self.size(axisOf(context.self));
    if (rng.chance(0.5)) {
      size = std::max<Index>(rng.oneOf({left / 2, left / 3, rng.length(left + 2)}), 1);
      piece = rng.below(piecesOf(left));
      return;
    }
    for (Index more = rng.below(4); more > 0; --more)
      left -= sizes.emplace_back(rng.chance(0.2) ? rng.between(0, left) : (left + 1) / (more + 1));
    sizes.push_back(left);
    piece = rng.below(std::ssize(sizes));
  }

  // An empty axis still gives one piece.
  Index piecesOf(Index length) const { return std::max<Index>((length + size - 1) / size, 1); }

  // Python would count a negative one from the end, and C++ would not.
  void checkLimits() const override { checkCount("piece", piece, 0); }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& length = shape[axisOf(operands[0].type)];
    if (sizes.empty()) {
      checkCount("split_size", size, 1);
      checkCount("piece", piece, 0, piecesOf(length) - 1);
      length = std::min(size, length - start());
      return shape;
    }
    require(size == 0, "give split_size or split_sizes, and not both");
    Index total = 0;
    for (const Index each : sizes) {
      checkCount("an entry of split_sizes", each, 0, length);
      total += each;
    }
    require(total == length, "split_sizes must add up to ", length);
    checkCount("piece", piece, 0, std::ssize(sizes) - 1);
    length = sizes[piece];
    return shape;
  }

  Index start() const {
    return sizes.empty() ? piece * size : std::reduce(sizes.begin(), sizes.begin() + piece);
  }

  Argument cut() const { return sizes.empty() ? "split_size" : "split_sizes"; }

  void lower(CallBuilder& calls) const override {
    calls({sizes.empty() ? "split.Tensor" : "split_with_sizes",
           {"self", cut(), "dim", {kListItem, piece}}});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return PythonCall("torch.split", {"input", cut(), "dim"}, {{kListItem, piece}});
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    at[axisOf(node.type())] += start();
    return 0;
  }
};

// Autograd refuses a write to one of several views, as it does to one that overlaps itself.
const bool kRegistered =
    registerOp<Split>({.name = "split", .family = "view", .self = kAnyAxes, .overlaps = true});

}  // namespace
}  // namespace opdrift
