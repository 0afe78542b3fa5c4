#include <algorithm>

#include "core/ops/support/pooling.h"
#include "core/ops/support/separable.h"

namespace opdrift {
namespace {

AxisMaps sumsOver(const Windows& windows, const TensorType& input) {
  AxisMaps maps;
  for (const std::vector<Span>& spans : windows) {
    AxisMap map{input.size(std::ssize(maps) - std::ssize(windows)), std::ssize(spans)};
    for (Index to = 0; to < map.toSize; ++to) {
      for (Index i = 0; i < spans[to].count; ++i) map.taps.push_back({to, spans[to].first + i});
    }
    maps.push_back(std::move(map));
  }
  return maps;
}

// The divisors of one plane of the result.
Values divisorsOf(const Windows& windows, Divisor divisor) {
  Values divisors{1};
  for (const std::vector<Span>& spans : windows) {
    Values next;
    next.reserve(divisors.size() * spans.size());
    for (const double outer : divisors) {
      for (const Span& span : spans) {
        const auto length = static_cast<double>(divisor.countsPadding ? span.padded : span.count);
        next.push_back(divisor.fixed != 0 ? static_cast<double>(divisor.fixed) : outer * length);
      }
    }
    divisors = std::move(next);
  }
  return divisors;
}

struct Plan {
  AxisMaps maps;
  Values divisors;  // One for each element of the result.
};

const Plan& planOf(const WindowsOf& windowsOf, Divisor divisor, const Evaluation& node) {
  return node.remembered([&] {
    const Windows windows = windowsOf();
    const Values plane = divisorsOf(windows, divisor);
    Plan plan{sumsOver(windows, node.type()), Values(node.resultType.elements())};
    for (auto to = plan.divisors.begin(); to != plan.divisors.end();) {
      to = std::copy(plane.begin(), plane.end(), to);
    }
    return plan;
  });
}

}  // namespace

void windowAverages(const WindowsOf& windows, Divisor divisor, const Evaluation& node,
                    ExpectedTensor& out) {
  const Plan& plan = planOf(windows, divisor, node);
  applyMaps(plan.maps, node.values(), node.precision, out);
  const double* by = plan.divisors.data();
  if (node.precision.cuda && divisor.adaptive) {
    // The channels-last kernel multiplies by a reciprocal in the stored type.
    return out.updateEach(node.precision, [&](Index i, const Bounded& sum) {
      const Precision& p = *sum.precision;
      return sum * roundedToDType(p.exact(1) / roundedToDType(p.exact(by[i])));
    });
  }
  out.updateEach(node.precision,
                 [&](Index i, const Bounded& sum) { return sum / sum.precision->exact(by[i]); });
}

void windowAveragesGradient(const WindowsOf& windows, Divisor divisor, const Evaluation& node,
                            ExpectedTensor& out) {
  const Plan& plan = planOf(windows, divisor, node);
  Values shares = node.cotangent->values;
  vectorized([&] {
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] /= plan.divisors[i];
  });
  // Kernels add each share into the result. They divide in the stored type, once an axis at worst,
  // which rounds both the divisor and the quotient, and the divisor has to fit. On CUDA the same
  // goes for its reciprocal.
  const Precision& p = node.precision;
  const auto divisions = static_cast<double>(plan.maps.size() * (p.cuda ? 3 : 2));
  applyTransposedMaps(plan.maps, shares, p, {1, divisions}, out);
  const double limit = p.cuda ? 1 / info(p.dtype).smallestNormal : p.storeLargest;
  // CUDA's 3-D kernel may sum before it divides.
  const bool sumOverflows =
      p.cuda && plan.maps.size() == 3 && !divisor.adaptive &&
      largestFinite(node.cotangent->values) * static_cast<double>(shares.size()) > p.workLargest;
  if (sumOverflows ||
      std::ranges::any_of(plan.divisors, [&](double by) { return std::abs(by) > limit; })) {
    for (auto& uncertainties : out.uncertainties) uncertainties |= uncertain::kOverflowInside;
  }
}

}  // namespace opdrift
