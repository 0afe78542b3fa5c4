#include "core/numerics/differentiable.h"

namespace opdrift {
namespace {

using Partial = Tape::Partial;

template <class Slope>
Differentiable from(const Differentiable& a, const Bounded& result, Slope slope) {
  if (a.id < 0) return {a.tape->rounded(result), a.tape};
  return a.tape->record(result, std::array{Partial{a.id, slope()}});
}

template <class Slopes>
Differentiable from(const Differentiable& a, const Differentiable& b, const Bounded& result,
                    Slopes slopes) {
  if (a.id < 0 && b.id < 0) return {a.tape->rounded(result), a.tape};
  const auto [first, second] = slopes();
  return a.tape->record(result, std::array{Partial{a.id, first}, Partial{b.id, second}});
}

// Signs and selections round nothing.
Differentiable exactly(Differentiable result, const Bounded& bounded) {
  result.bounded = bounded;
  return result;
}

// How far `neighbour` moves a function's value. Across a pole or a domain's edge, no one can say.
void allowFor(double neighbour, double value, double& inherited, UncertaintyFlags& uncertainties) {
  if (sameValue(neighbour, value)) return;
  if (std::isfinite(neighbour - value)) {
    inherited = std::max(inherited, std::abs(neighbour - value));
  } else {
    uncertainties |= uncertain::kIllConditioned;
  }
}

Bounded lifted(double (*function)(double), const Bounded& a) {
  const double value = function(a.value);
  double inherited = 0;
  UncertaintyFlags uncertainties = 0;
  for (const double side : {-1, 1}) {
    if (a.error > 0) allowFor(function(a.value + side * a.error), value, inherited, uncertainties);
  }
  Bounded result = step(value, inherited, a, a, kFunctionRoundoffs).with(uncertainties);
  // A limit such as pi/2 is rounded like any other value.
  if (std::isinf(a.value))
    result.error = kFunctionRoundoffs * a.precision->workRoundoff * finiteSize(value);
  return result;
}

}  // namespace

Differentiable Differentiable::widened(double error) const {
  Differentiable wider = *this;
  wider.bounded.error += finiteSize(error);
  return wider;
}

Differentiable Differentiable::scalar(double value) const {
  const Bounded rounded = precision().scalar(value);
  return {roundTo(precision().dtype, value) == value ? rounded : tape->rounded(rounded), tape};
}

Differentiable Tape::variable(const Bounded& bounded) {
  return exactly(record(bounded, {}), bounded);
}

Differentiable Tape::record(const Bounded& bounded, std::span<const Partial> partials) {
  for (const Partial& partial : partials) {
    if (partial.id >= 0) partials_.push_back(partial);
  }
  ends_.push_back(partials_.size());
  return {rounded(bounded), this, static_cast<int>(ends_.size()) - 1};
}

// A slope of just 1 or -1 takes no multiplication.
Bounded Tape::chained(const Bounded& gradient, const Bounded& slope) const {
  if (std::abs(slope.value) != 1 || slope.error != 0 || slope.uncertainties != 0)
    return rounded(gradient * rounded(slope));
  return slope.value > 0 ? gradient : -gradient;
}

std::vector<Bounded> Tape::gradients(const Differentiables& results, const Values& cotangent,
                                     InPlace inPlace) const {
  // Autograd adds a few parts of a gradient one tensor at a time. More than that is a reduction.
  constexpr double kMaxParts = 4;
  // A kernel may multiply the cotangent by its smallest factor first.
  const double underflow = kStepRoundoffs * std::max(precision_.storeTiny, precision_.workTiny);
  std::vector<Sum> sums(ends_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].id >= 0)
      sums[results[i].id].add(Bounded{cotangent[i], underflow}.withIf(
          isHuge(cotangent[i], precision_), uncertain::kOverflowInside));
  }
  std::vector<Bounded> gradients(ends_.size());
  const bool hasCentred = firstCentred < std::ssize(ends_);
  Values squaredErrors(hasCentred ? ends_.size() : 0);
  for (std::size_t id = ends_.size(); id-- > 0;) {
    Sum& sum = sums[id];
    const std::size_t first = id > 0 ? ends_[id - 1] : 0;
    const bool isInPlace =
        inPlace == InPlace::all || (inPlace == InPlace::operands && first == ends_[id]);
    const double parts = isInPlace ? sum.terms : std::min(sum.terms, kMaxParts);
    Terms kind{.areRandom = terms.areRandom};
    kind.areCentred = static_cast<Index>(id) >= firstCentred && first == ends_[id];
    // The terms' own errors have the cotangent's signs too.
    if (kind.areCentred && sum.terms >= kLongSum && sum.cancels())
      sum.error = std::min(sum.error, 6 * std::sqrt(squaredErrors[id]));
    const Bounded total = sum.terms > 1
                              ? sum.total(precision_, stores_ ? parts : 0, kind)
                              : Bounded{sum.value, sum.error, sum.uncertainties, &precision_};
    gradients[id] = total.withIf(!std::isfinite(total.value), uncertain::kConvention);
    for (std::size_t k = first; k < ends_[id] && sum.terms > 0; ++k) {
      const Bounded part = chained(gradients[id], partials_[k].slope);
      sums[partials_[k].id].add(part);
      if (hasCentred) squaredErrors[partials_[k].id] += part.error * part.error;
    }
  }
  return gradients;
}

Differentiable operator-(const Differentiable& a) {
  return exactly(from(a, a.bounded, [&] { return a.precision().exact(-1); }), -a.bounded);
}

Differentiable operator+(const Differentiable& a, const Differentiable& b) {
  return from(a, b, a.bounded + b.bounded,
              [&] { return std::pair(a.precision().exact(1), a.precision().exact(1)); });
}

Differentiable operator*(const Differentiable& a, const Differentiable& b) {
  return from(a, b, a.bounded * b.bounded, [&] { return std::pair(b.bounded, a.bounded); });
}

Differentiable operator/(const Differentiable& a, const Differentiable& b) {
  const Bounded quotient = a.bounded / b.bounded;
  return from(a, b, quotient, [&] {
    return std::pair(a.precision().exact(1) / b.bounded, -a.tape->rounded(quotient) / b.bounded);
  });
}

Differentiable call(double (*function)(double), const Differentiable& a) {
  return {a.tape->rounded(lifted(function, a.bounded)), a.tape};
}

Differentiable call(double (*function)(double, double), const Differentiable& a,
                    const Differentiable& b) {
  const double value = function(a.value(), b.value());
  double inherited = 0;
  UncertaintyFlags uncertainties = a.bounded.propagated() | b.bounded.propagated();
  for (int corner = 0; corner < 4 && a.bounded.error + b.bounded.error > 0; ++corner) {
    allowFor(function(a.value() + (corner < 2 ? 1 : -1) * a.bounded.error,
                      b.value() + (corner % 2 == 0 ? 1 : -1) * b.bounded.error),
             value, inherited, uncertainties);
  }
  const Bounded one = a.precision().exact(1);
  const bool rounds =
      std::isfinite(value) || (std::isfinite(a.value()) && std::isfinite(b.value()));
  return {a.tape->rounded((rounds ? step(value, inherited, one, one, kFunctionRoundoffs)
                                  : a.precision().exact(value))
                              .with(uncertainties)),
          a.tape};
}

Differentiable exp(const Differentiable& a) {
  const Bounded result = exp(a.bounded);
  return from(a, result, [&] { return result; });
}

Differentiable log(const Differentiable& a) {
  return from(a, lifted(std::log, a.bounded), [&] { return a.precision().exact(1) / a.bounded; });
}

Differentiable log1p(const Differentiable& a) {
  return from(a, lifted(std::log1p, a.bounded), [&] { return (1 / (a.detached() + 1)).bounded; });
}

Differentiable sqrt(const Differentiable& a) {
  // What goes under a root here is a sum of squares, which no kernel makes negative.
  const Bounded result = lifted(
      a.value() >= 0 ? +[](double x) { return std::sqrt(std::max(x, 0.0)); }
                     : +[](double x) { return std::sqrt(x); },
      a.bounded);
  return from(a, result, [&] { return a.precision().exact(0.5) / a.tape->rounded(result); });
}

Differentiable pow(const Differentiable& a, double exponent) {
  if (exponent == 1) return a;
  const auto power = [&](double by) {
    const auto ofSize = [](double x, double y) { return std::pow(std::max(x, 0.0), y); };
    // An exponent such as 1/3 is the result of a step, which kernels take in their own way.
    const bool isRounded = by * 256 != std::floor(by * 256);
    const Differentiable rounded =
        a.scalar(by).widened(isRounded ? a.precision().workRoundoff * (1 + std::abs(by)) : 0);
    return a.value() >= 0 ? call(ofSize, a, rounded) : call(std::pow, a, rounded);
  };
  return from(a, power(exponent).bounded, [&] { return (exponent * power(exponent - 1)).bounded; });
}

Differentiable tanh(const Differentiable& a) {
  const Differentiable result = call(std::tanh, a);
  return exactly(from(a, result.bounded, [&] { return (1 - square(result)).bounded; }),
                 result.bounded);
}

Differentiable sigmoid(const Differentiable& a) {
  const Differentiable result = call([](double x) { return 1 / (1 + std::exp(-x)); }, a);
  return exactly(from(a, result.bounded, [&] { return (result * (1 - result)).bounded; }),
                 result.widened(a.precision().workTiny).bounded);
}

Bounded either(const Bounded& a, const Bounded& b) {
  const double spread = std::abs(a.value / 2 - b.value / 2);
  return Bounded{a.value / 2 + b.value / 2,
                 spread * (1 + 2 * a.precision->storeRoundoff) + std::max(a.error, b.error),
                 a.propagated() | b.propagated(), a.precision}
      .withIf(!std::isfinite(spread), uncertain::kConvention);
}

Differentiable abs(const Differentiable& a) {
  Bounded size = a.bounded;
  size.value = std::abs(size.value);
  const auto slope = [&] {
    const bool isSure = !a.bounded.mayBeZero() && !std::isnan(a.value());
    return Bounded{isSure ? std::copysign(1, a.value()) : 0, isSure ? 0.0 : 1.0,
                   a.bounded.propagated(), &a.precision()};
  };
  return exactly(from(a, size, slope), size);
}

Differentiable largest(std::span<const Differentiable> terms) {
  Bounded best = terms[0].bounded;
  for (const Differentiable& term : terms) {
    if (term.value() > best.value || std::isnan(term.value())) best = term.bounded;
  }
  const auto mayWin = [best](const Differentiable& term) {
    return !(term.value() + term.bounded.error < best.value - best.error);
  };
  const bool isTied = std::ranges::count_if(terms, mayWin) > 1;
  for (const Differentiable& term : terms) {
    best.uncertainties |= term.bounded.propagated();
    if (mayWin(term)) best.error = std::max(best.error, term.bounded.error);
  }
  std::vector<Partial> partials;
  for (const Differentiable& term : terms) {
    const double share = mayWin(term) ? (isTied ? 0.5 : 1) : 0;
    if (term.id >= 0)
      partials.push_back(
          {term.id, {share, share == 0.5 ? 0.5 : 0, best.uncertainties, best.precision}});
  }
  Tape& tape = *terms[0].tape;
  return exactly(partials.empty() ? tape.exact(0) : tape.record(best, partials), best);
}

Differentiable sum(Tape& tape, std::span<const Differentiable> terms, double storedRoundings) {
  const Precision& p = tape.exact(0).precision();
  Sum total;
  std::vector<Partial> partials;
  for (const Differentiable& term : terms) {
    total.add(term.bounded);
    if (term.id >= 0) partials.push_back({term.id, p.exact(1)});
  }
  const Bounded result = total.total(p, storedRoundings, tape.terms);
  return partials.empty() ? Differentiable{tape.rounded(result), &tape}
                          : tape.record(result, partials);
}

Differentiable mean(Tape& tape, std::span<const Differentiable> terms) {
  return sum(tape, terms) / static_cast<double>(terms.size());
}

Differentiable centreOf(Tape& tape, std::span<const Differentiable> terms) {
  const Differentiable centre = mean(tape, terms);
  // CUDA merges partial moments by the square of their means' difference, times both counts.
  double most = 0;
  for (const Differentiable& term : terms) most = std::max(most, finiteSize(term.value()));
  const double reach = 2 * most * static_cast<double>(terms.size());
  const Precision& p = centre.precision();
  return centre.withIf(p.cuda && reach * reach > p.workLargest, uncertain::kOverflowInside);
}

Differentiable logSumExp(Tape& tape, std::span<const Differentiable> terms) {
  double most = -HUGE_VAL;
  for (const Differentiable& term : terms) most = std::max(most, term.value());
  const Differentiable shift = tape.exact(std::isinf(most) ? 0 : most);
  Differentiables powers;
  powers.reserve(terms.size());
  for (const Differentiable& term : terms) powers.push_back(exp(term.detached() - shift));
  const Differentiable result = log(sum(tape, powers)) + shift;
  // Kernels take the slope from the result, and so inherit its rounding.
  std::vector<Partial> partials;
  for (const Differentiable& term : terms) {
    if (term.id >= 0) partials.push_back({term.id, exp(term.detached() - result).bounded});
  }
  return partials.empty() ? result : exactly(tape.record(result.bounded, partials), result.bounded);
}

}  // namespace opdrift
