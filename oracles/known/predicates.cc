#include "oracles/known/predicates.h"

#include <algorithm>
#include <map>

#include "core/ops/attributes.h"
#include "core/ops/support/lanes.h"
#include "core/ops/support/pooling.h"
#include "core/ops/support/resize.h"
#include "oracles/known/generic_predicates.h"

namespace opdrift {
namespace {

using G = const Graph&;
using Op = const OpDef&;

const TensorType& typeAt(G graph, ValueId id, int k) { return graph[graph.operandIds(id)[k]].type; }

const Input* inputAt(G graph, ValueId id, int k) {
  return graph.program()[graph.operandIds(id)[k]].input();
}

template <class Value>
Value argument(G graph, ValueId id, std::string_view name) {
  return std::get<Value>(attributeAt(graph, id, name));
}

bool isOneOf(Op op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, op.name) > 0;
}

bool isConvolution(Op op) { return op.family == "conv"; }
bool isResize(Op op) { return op.name.starts_with("upsample"); }
bool isNearest(Op op) { return op.name.starts_with("upsample_nearest"); }
bool isGridSample(Op op) { return op.name == "grid_sample"; }

struct ConvolutionAxis {
  Index size;  // Of the input.
  Index wide;  // Of the tensor that the kernel slides over.
  Index kernel;
  Index padding;
  Index dilation;

  Index reach() const { return dilation * (kernel - 1); }
};

bool someAxis(G graph, ValueId id, bool (*holds)(const ConvolutionAxis&)) {
  const auto padding = argument<Shape>(graph, id, "padding");
  const auto dilation = argument<Shape>(graph, id, "dilation");
  const TensorType& input = typeAt(graph, id, 0);
  const TensorType& wide =
      graph[id].op->name.starts_with("conv_transpose") ? graph[id].type : input;
  for (int axis = 2; axis < input.rank(); ++axis) {
    if (holds({input.size(axis), wide.size(axis), typeAt(graph, id, 1).size(axis),
               padding[axis - 2], dilation[axis - 2]}))
      return true;
  }
  return false;
}

bool poolsPaddingAlone(G graph, ValueId id) {
  const auto& pool = dynamic_cast<const Pooling<SlidingWindow>&>(*graph[id].boundOp);
  return std::ranges::any_of(pool.window().windows(typeAt(graph, id, 0)), [](const auto& spans) {
    return std::ranges::count(spans, 0, &Span::count) > 0;
  });
}

// With ceil_mode, a last window may reach past the padding.
bool overhangs(G graph, ValueId id) {
  const auto kernel = argument<Shape>(graph, id, "kernel");
  const auto stride = argument<Shape>(graph, id, "stride");
  const bool pads = graph[id].op->name.starts_with("avg");
  const Shape padding = pads ? argument<Shape>(graph, id, "padding") : Shape(kernel.size());
  for (int k = 0, axis = -static_cast<int>(kernel.size()); axis < 0; ++k, ++axis) {
    const Index last = (graph[id].type.size(axis) - 1) * (stride.empty() ? kernel : stride)[k];
    if (last + kernel[k] > typeAt(graph, id, 0).size(axis) + 2 * padding[k]) return true;
  }
  return false;
}

bool loneWindowLeavesRest(G graph, ValueId id) {
  const std::string_view op = graph[id].op->name;
  const bool convolves = isConvolution(*graph[id].op);
  const Shape& weight = typeAt(graph, id, convolves ? 1 : 0).shape;
  const Shape kernel =
      convolves ? Shape(weight.begin() + 2, weight.end()) : argument<Shape>(graph, id, "kernel");
  const auto padding = argument<Shape>(graph, id, "padding");
  const Shape dilation =
      op.starts_with("avg") ? Shape(kernel.size(), 1) : argument<Shape>(graph, id, "dilation");
  for (int k = 0, axis = -static_cast<int>(kernel.size()); axis < 0; ++k, ++axis) {
    const Index padded = typeAt(graph, id, 0).size(axis) + 2 * padding[k];
    if (graph[id].type.size(axis) == 1 && dilation[k] * (kernel[k] - 1) + 1 < padded) return true;
  }
  return false;
}

bool averagesSeveral(G graph, ValueId id) {
  const Shape& from = typeAt(graph, id, 0).shape;
  return !std::ranges::equal(from, graph[id].type.shape,
                             [](Index in, Index out) { return in == 0 || out % in == 0; });
}

// `holds` is given each axis, and each position of the result along it.
template <class Holds>
bool somePosition(G graph, ValueId id, Holds holds) {
  const auto& resize = dynamic_cast<const Resize&>(*graph[id].boundOp);
  for (const Stretch& stretch : resize.stretches(typeAt(graph, id, 0), 0)) {
    for (Index to = 0; to < stretch.toSize; ++to) {
      if (holds(stretch, static_cast<double>(to))) return true;
    }
  }
  return false;
}

bool fitsFloat32(double value) { return roundTo(DType::f32, value) == value; }

// With `byInverse`, for a kernel that goes backward by the inverse of the ratio.
bool meetsPixelEdge(G graph, ValueId id, bool byInverse) {
  const double shift = graph[id].op->name.find("exact") != std::string_view::npos ? 0.5 : 0;
  return somePosition(graph, id, [&](const Stretch& stretch, double to) {
    const double position = (to + shift) * stretch.ratio;
    const bool isExact =
        fitsFloat32(stretch.ratio) && fitsFloat32(byInverse ? 1 / stretch.ratio : position);
    return !isExact && std::abs(position - std::round(position)) <
                           kStepRoundoffs * info(DType::f32).roundoff * position;
  });
}

bool liesJustBelowPixel(G graph, ValueId id) {
  const auto& resize = dynamic_cast<const Interpolation&>(*graph[id].boundOp);
  return somePosition(graph, id, [&](const Stretch& stretch, double to) {
    const double position = resize.sourcePosition(stretch, static_cast<Index>(to));
    return std::floor(roundTo(DType::f32, position)) > position * (1 + 0x1p-50);
  });
}

bool sizeHidesScale(G graph, ValueId id) {
  const auto aligns = [](const Attribute& given) {
    return given.name == "align_corners" && given.value == Literal(true);
  };
  return std::ranges::none_of(graph.program()[id].node()->attributes, aligns) &&
         dynamic_cast<const Resize&>(*graph[id].boundOp).mayIgnoreScale(typeAt(graph, id, 0));
}

// The CPU kernel ends a run of its cascade at every 16th target, but only if it is not ignored.
bool ignoresEvery16thTarget(G graph, ValueId id) {
  constexpr Index kRun = 16;
  const Input* target = inputAt(graph, id, 1);
  if (target == nullptr || isFloat(target->type.dtype) ||
      argument<std::string>(graph, id, "reduction") == "none")
    return false;
  const Values classes = materialize(target->contents, target->type).values;
  const auto ignored = static_cast<double>(argument<Index>(graph, id, "ignore_index"));
  for (Index i = 2 * kRun; i < std::ssize(classes); i += kRun) {
    if (classes[i] == ignored && classes[i - kRun] == ignored) return true;
  }
  return false;
}

// Of some channel. What another node computes could be anything.
bool hasSubnormalVariance(G graph, ValueId id) {
  const Input* input = inputAt(graph, id, 0);
  if (input == nullptr) return true;
  const Values x = materialize(input->contents, input->type).values;
  const std::vector<Lane> lanes = lanesOf(input->type, 1);
  const auto count = static_cast<double>(lanes.size());
  for (Index channel = 0; channel < input->type.size(1); ++channel) {
    double mean = 0;
    double variance = 0;
    for (const Lane& lane : lanes) mean += x[lane[channel]] / count;
    for (const Lane& lane : lanes) variance += std::pow(x[lane[channel]] - mean, 2) / count;
    if (variance > 0 && variance < info(input->type.dtype).smallestNormal) return true;
  }
  return false;
}

// A product, forward or backward, has an odd number of terms.
bool hasOddDepth(G graph, ValueId id) {
  const bool isLinear = graph[id].op->name == "linear";
  const int first = graph[id].op->operands[1] == "left" ? 1 : 0;
  const Graph::Value& left = graph[graph.operandIds(id)[first]];
  const Graph::Value& right = graph[graph.operandIds(id)[first + 1]];
  const Shape& a = left.type.shape;
  const Index rows = isLinear       ? product(std::span(a).first(a.size() - 1))
                     : a.size() > 1 ? a.end()[-2]
                                    : 1;
  const Index columns = right.type.rank() > 1 ? right.type.size(isLinear ? 0 : -1) : 1;
  return a.back() % 2 == 1 || (left.needsGrad && columns % 2 == 1) ||
         (right.needsGrad && rows % 2 == 1);
}

// An operand may have a stride of 0, or an odd one on an axis of size 1.
bool hasOddStride(G graph, ValueId id) {
  return std::ranges::any_of(std::array{0, 1}, [&](int k) {
    const Input* input = inputAt(graph, id, k);
    if (input == nullptr) return true;
    const Layout& layout = input->contents.layout;
    return !layout.expanded.empty() ||
           (layout != Layout{} && std::ranges::count(input->type.shape, 1) > 0);
  });
}

bool indexIsSmaller(G graph, ValueId id) {
  const TensorType& input = typeAt(graph, id, 0);
  Shape shape = typeAt(graph, id, 1).shape;
  const int axis = checkedAxis("dim", argument<Index>(graph, id, "dim"), input.rank());
  shape[axis] = input.size(axis);
  return shape != input.shape;
}

// More terms meet in one element than the dtype can count one by one.
bool countOutgrowsDType(G graph, ValueId id) {
  const Input& input = *inputAt(graph, id, 1);
  const HostTensor index = materialize(input.contents, input.type);
  const int rank = input.type.rank();
  const int axis = rank > 1 ? checkedAxis("dim", argument<Index>(graph, id, "dim"), rank) : 0;
  for (const Lane& lane : lanesOf(input.type, axis)) {
    std::map<double, double> counts;
    for (Index k = 0; k < lane.length; ++k) {
      // The input's own element may be one more.
      const double count = ++counts[index.values[lane[k]]] + 1;
      if (roundTo(graph[id].boundOp->dtype, count) != count) return true;
    }
  }
  return false;
}

// Two pixels of a plane may lie that far apart in memory.
bool planePasses16Bits(G graph, ValueId id) {
  const TensorType& type = typeAt(graph, id, 0);
  const Input* input = inputAt(graph, id, 0);
  if (input == nullptr) return type.elements() / type.size(0) > INT16_MAX;
  const Shape strides = place(input->contents.layout, type.shape).strides;
  Index reach = 0;
  for (int axis = 2; axis < type.rank(); ++axis) reach += (type.size(axis) - 1) * strides[axis];
  return reach > INT16_MAX;
}

// Positions are clipped to a last pixel whose number the dtype cannot hold.
bool clipsPastEdge(G graph, ValueId id) {
  const auto rounds = [&](Index size) {
    const auto last = static_cast<double>(size - 1);
    return roundTo(graph[id].boundOp->dtype, last) != last;
  };
  return argument<std::string>(graph, id, "padding_mode") != "zeros" &&
         std::ranges::any_of(std::span(typeAt(graph, id, 0).shape).subspan(2), rounds);
}

bool dividesLowestByMinusOne(G graph, ValueId id) {
  const auto mayHold = [&](int k, double value) {
    if (k == std::ssize(graph.operandIds(id)))
      return argument<Values>(graph, id, "other") == Values{value};
    const Input* input = inputAt(graph, id, k);
    return input == nullptr ||
           std::ranges::count(storedValues(input->contents, input->type), value) > 0;
  };
  const DType dtype = graph[id].boundOp->dtype;
  return !isFloat(dtype) && mayHold(0, lowest(dtype)) && mayHold(1, -1);
}

using Axis = const ConvolutionAxis&;

constexpr std::array<NodePredicate, 22> kPredicates{{
    {"window_of_padding_alone", [](Op op) { return op.name.starts_with("max_pool"); },
     poolsPaddingAlone},
    {"window_of_padding_alone", isConvolution,
     [](G graph, ValueId id) {
       return someAxis(graph, id, [](Axis a) {
         return (a.padding > 0 && a.dilation > a.size) || a.padding > a.reach();
       });
     }},
    {"dilated_unit_kernel", isConvolution,
     [](G graph, ValueId id) {
       return someAxis(graph, id, [](Axis a) { return a.dilation > 1 && a.kernel == 1; });
     }},
    {"kernel_outgrows_plane", isConvolution,
     [](G graph, ValueId id) {
       return someAxis(graph, id, [](Axis a) { return a.reach() >= a.wide; });
     }},
    {"window_overhangs",
     [](Op op) { return op.name.starts_with("avg_pool") || op.name.starts_with("lp_pool"); },
     overhangs},
    {"lone_window_leaves_rest",
     [](Op op) {
       return op.name.starts_with("avg_pool") || op.name.starts_with("max_pool") ||
              isOneOf(op, {"conv1d", "conv2d", "conv3d"});
     },
     loneWindowLeavesRest},
    {"long_window", [](Op op) { return op.name.starts_with("adaptive_avg"); }, averagesSeveral},
    {"size_hides_scale", isResize, sizeHidesScale},
    {"position_at_pixel_edge", isNearest,
     [](G graph, ValueId id) { return meetsPixelEdge(graph, id, false); }},
    {"inexact_scale_at_pixel_edge", isNearest,
     [](G graph, ValueId id) { return meetsPixelEdge(graph, id, true); }},
    {"position_just_below_pixel", [](Op op) { return isResize(op) && !isNearest(op); },
     liesJustBelowPixel},
    {"ignores_every_16th_target", [](Op op) { return isOneOf(op, {"nll_loss", "cross_entropy"}); },
     ignoresEvery16thTarget},
    {"subnormal_variance", [](Op op) { return op.name == "batch_norm"; }, hasSubnormalVariance},
    {"odd_depth",
     [](Op op) {
       return op.family == "linear" && op.operands[0] == "input" && op.name != "int_mm";
     },
     hasOddDepth},
    {"odd_stride", [](Op op) { return op.name == "int_mm"; }, hasOddStride},
    {"index_is_smaller",
     [](Op op) { return isOneOf(op, {"gather", "scatter", "scatter_add", "scatter_reduce"}); },
     indexIsSmaller},
    {"count_outgrows_dtype", [](Op op) { return isOneOf(op, {"index_reduce", "scatter_reduce"}); },
     countOutgrowsDType},
    {"plane_past_16_bits", isGridSample, planePasses16Bits},
    {"clips_past_edge", isGridSample, clipsPastEdge},
    {"lowest_by_minus_one",
     [](Op op) {
       return isOneOf(op, {"div_floor", "div_trunc", "floor_divide", "remainder", "fmod"});
     },
     dividesLowestByMinusOne},
    {"discards_singular_value",
     [](Op op) { return isOneOf(op, {"linalg_pinv", "pinverse", "linalg_lstsq"}); },
     discardsSingularValue, true},
    {"clamps_norm", [](Op op) { return op.name == "cosine_similarity"; }, clampsNorm, true},
}};

}  // namespace

std::vector<NodePredicate> predicatesOf(const OpDef& op) {
  std::vector<NodePredicate> own;
  std::ranges::copy_if(kPredicates, std::back_inserter(own),
                       [&](const NodePredicate& each) { return each.appliesTo(op); });
  return own;
}

double sumOfSaturatedPairs(const HostTensor& left, const HostTensor& right, Index element,
                           double actual) {
  constexpr double kShift = 128;
  const Index depth = left.type.size(1);
  const Index columns = right.type.size(1);
  const auto factor = [&](Index k) { return right.values[k * columns + element % columns]; };
  const auto term = [&](Index k) {
    return k < depth ? (left.values[element / columns * depth + k] + kShift) * factor(k) : 0;
  };
  const auto pairAt = [&](Index k) {
    return std::clamp<double>(term(k) + term(k + 1), INT16_MIN, INT16_MAX);
  };
  std::vector<double> pairsFrom(depth + 2);
  double head = 0;
  for (Index k = depth - 1; k >= 0; --k) {
    pairsFrom[k] = pairAt(k) + pairsFrom[k + 2];
    head -= kShift * factor(k);
  }
  const double unsplit = head + pairsFrom[0];
  for (Index k = 0; k < depth; k += 2) {
    if (head + term(k) + pairsFrom[k + 1] == actual) return actual;
    head += pairAt(k);
  }
  return unsplit;
}

Literal attributeAt(const Graph& graph, ValueId node, std::string_view name) {
  const std::unique_ptr<BoundOp> boundOp =
      bindAttributes(*graph[node].op, graph.program()[node].node()->attributes);
  const Fields fields = boundOp->fields();
  return valueOf(*std::ranges::find(fields, name, &Field::name));
}

}  // namespace opdrift
