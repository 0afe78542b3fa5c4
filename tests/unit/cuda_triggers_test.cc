// The generator reaches what public CUDA-only bugs need. Their numbers are PyTorch's.

#include "core/generate/builder.h"
#include "core/ops/attributes.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

// A node whose first operand is an input.
struct Site {
  const Graph& graph;
  ValueId id;
  const Input& input;

  const TensorType& from() const { return input.type; }
  const TensorType& to() const { return graph[id].type; }
  Values values() const { return storedValues(input.contents, input.type); }
  bool isChannelsLast() const {
    return from().rank() == 4 && input.contents.layout.order == channelsLastOrder(4);
  }
  bool hasBackward() const { return graph.reachedByBackward()[id]; }
  bool sameSize() const { return from().shape == to().shape; }
  Index elements() const {
    return from().elements() / from().size(0) *
           (from().size(0) + graph.callOptionsOf(id).leadingZeroRows);
  }
  bool isAlongLast() const {
    return from().rank() > 0 &&
           (get<Index>("dim") + from().rank()) % from().rank() == from().rank() - 1;
  }

  template <class Value>
  Value get(std::string_view name) const {
    const auto boundOp = bindAttributes(*graph[id].op, graph.program()[id].node()->attributes);
    const Fields fields = boundOp->fields();
    return std::get<Value>(valueOf(*std::ranges::find(fields, name, &Field::name)));
  }
  template <class List, class Test>
  bool any(std::string_view name, Test test) const {
    return std::ranges::any_of(get<List>(name), test);
  }
};
using S = const Site&;

enum class Needs : std::uint8_t { nothing, invalid, size100, giant };

struct Trigger {
  int issue;
  const char* op;
  bool (*holds)(S);
  Needs needs = Needs::nothing;
};

bool isAllNan(S s) {
  const Values values = s.values();
  return !values.empty() && std::ranges::all_of(values, [](double x) { return std::isnan(x); });
}

const std::vector<Trigger> kTriggers{
    {188344, "avg_pool2d",
     [](S s) {
       return s.isChannelsLast() && s.hasBackward() &&
              s.any<Shape>("padding", [](Index n) { return n > 0; });
     }},
    {67239, "adaptive_max_pool2d",
     [](S s) { return s.isChannelsLast() && s.from().size(1) > 1 && s.to().size(2) > 1; }},
    {107842, "adaptive_max_pool2d",
     [](S s) { return s.isChannelsLast() && s.from().size(1) == 1 && s.from().size(0) > 1; }},
    {60524, "adaptive_avg_pool3d",
     [](S s) {
       return s.hasBackward() && s.from().size(-1) == 2 * s.to().size(-1) &&
              s.from().size(-2) == s.to().size(-2);
     }},
    {52719, "adaptive_avg_pool3d",
     [](S s) {
       return s.from().dtype == DType::f16 && s.from().elements() > 2048 * s.to().elements();
     }},
    {39846, "max_pool3d", isAllNan},
    {39044, "fractional_max_pool2d", isAllNan},
    {189664, "max_pool2d",
     [](S s) { return s.any<Shape>("dilation", [](Index n) { return n == INT32_MAX; }); },
     Needs::invalid},
    {176784, "adaptive_avg_pool2d",
     [](S s) { return s.from().size(-1) * s.to().size(-1) > INT32_MAX; }, Needs::size100},
    {38839, "log_softmax",
     [](S s) {
       const Values values = s.values();
       if (values.size() < 2 || s.from().dtype != DType::f32) return false;
       const auto [least, most] = std::ranges::minmax(values);
       return least > 1e6 && most > least && most - least < 16;
     }},
    {56325, "log_softmax",
     [](S s) {
       const auto& cotangent = s.graph.program()[s.id].cotangent;
       return s.isAlongLast() && s.from().size(-1) >= 2000 && cotangent &&
              cotangent->contents.layout.offset % 2 == 1;
     }},
    {143644, "softmax",
     [](S s) {
       const Index length = s.isAlongLast() ? s.from().size(-1) : 0;
       return s.from().dtype == DType::f64 && length % 2 == 1 && length > 512 && length < 1024 &&
              s.from().elements() > length;
     }},
    {84144, "softmax",
     [](S s) {
       return s.from().rank() > 1 && s.from().elements() > 0 && s.elements() > Index{1} << 32U;
     },
     Needs::giant},
    {38985, "upsample_nearest2d",
     [](S s) { return s.hasBackward() && s.any<Values>("scale", [](double x) { return x < 1; }); }},
    {51036, "upsample_nearest2d",
     [](S s) {
       const auto isModest = [](Index size) { return size >= 10 && size <= 50; };
       return s.hasBackward() && isModest(s.from().size(-1)) && isModest(s.to().size(-1)) &&
              s.to().size(-1) % s.from().size(-1) != 0;
     }},
    {65200, "upsample_bilinear2d",
     [](S s) {
       return s.hasBackward() && s.sameSize() &&
              s.any<Values>("scale", [](double x) { return x > 1; });
     }},
    {22312, "upsample_bicubic2d",
     [](S s) {
       return s.sameSize() && s.from().size(-2) > 1 && s.from().size(-1) > s.from().size(-2);
     }},
    {64163, "nll_loss",
     [](S s) {
       return s.from().dtype == DType::f64 && s.hasBackward() &&
              s.get<std::string>("reduction") != "none";
     }},
    {111484, "cross_entropy",
     [](S s) { return s.from().elements() > 0 && s.elements() > Index{1} << 32U; }, Needs::giant},
    {31421, "bmm", [](S s) { return s.from().size(2) == 0 && s.to().elements() > 0; }},
};

bool isReached(const Trigger& trigger) {
  GeneratorConfig generator;
  generator.selectOperators(trigger.op);
  if (trigger.needs == Needs::size100) generator.selectSize(100);
  if (trigger.needs == Needs::giant) generator.selectGiant();
  for (int seed = 0; seed < 100000; ++seed) {
    Rng rng(seed);
    const Graph graph = generate(generator, rng);
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == nullptr || graph[id].op->name != trigger.op ||
          graph[id].isInvalid != (trigger.needs == Needs::invalid))
        continue;
      const Input* input = graph.program()[graph.operandIds(id)[0]].input();
      if (input != nullptr && trigger.holds({graph, id, *input})) return true;
    }
  }
  return false;
}

TEST(Generator, DrawsIntegerProductsThatCudaTakes) {
  EXPECT_TRUE(isReached({0, "int_mm", [](S s) {
                           return s.from().size(0) > 32 && s.from().size(1) % 8 == 0 &&
                                  s.from().size(1) > 32 && s.to().size(1) % 8 == 0 &&
                                  s.to().size(1) > 32;
                         }}));
}

TEST(Generator, ReachesTheTriggerOfEachPublicCudaBug) {
  for (const Trigger& trigger : kTriggers) EXPECT_TRUE(isReached(trigger)) << trigger.issue;
}

}  // namespace
}  // namespace opdrift
