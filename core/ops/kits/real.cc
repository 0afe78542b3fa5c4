#include "core/ops/kits/real.h"

namespace opdrift {
namespace {

using Partial = Tape::Partial;

template <class Slope>
Real from(const Real& a, const Approx& result, Slope slope) {
  if (a.id < 0) return {a.tape->rounded(result), a.tape};
  return a.tape->record(result, std::array{Partial{a.id, slope()}});
}

template <class Slopes>
Real from(const Real& a, const Real& b, const Approx& result, Slopes slopes) {
  if (a.id < 0 && b.id < 0) return {a.tape->rounded(result), a.tape};
  const auto [first, second] = slopes();
  return a.tape->record(result, std::array{Partial{a.id, first}, Partial{b.id, second}});
}

// Signs and selections round nothing.
Real exactly(Real result, const Approx& approx) {
  result.approx = approx;
  return result;
}

// How far `neighbour` moves a function's value. Across a pole or a domain's edge, no one can say.
void allowFor(double neighbour, double value, double& inherited, Doubts& doubts) {
  if (sameValue(neighbour, value)) return;
  if (std::isfinite(neighbour - value)) {
    inherited = std::max(inherited, std::abs(neighbour - value));
  } else {
    doubts |= doubt::kIllConditioned;
  }
}

Approx lifted(double (*function)(double), const Approx& a) {
  const double value = function(a.value);
  double inherited = 0;
  Doubts doubts = 0;
  for (const double side : {-1, 1}) {
    if (a.error > 0) allowFor(function(a.value + side * a.error), value, inherited, doubts);
  }
  Approx result = step(value, inherited, a, a, kFunctionRoundoffs).with(doubts);
  // A limit such as pi/2 is rounded like any other value.
  if (std::isinf(a.value))
    result.error = kFunctionRoundoffs * a.precision->workRoundoff * finiteSize(value);
  return result;
}

}  // namespace

Real Real::widened(double error) const {
  Real wider = *this;
  wider.approx.error += finiteSize(error);
  return wider;
}

Real Real::scalar(double value) const {
  const Approx rounded = precision().scalar(value);
  return {roundTo(precision().dtype, value) == value ? rounded : tape->rounded(rounded), tape};
}

Real Tape::variable(const Approx& approx) { return exactly(record(approx, {}), approx); }

Real Tape::record(const Approx& approx, std::span<const Partial> partials) {
  for (const Partial& partial : partials) {
    if (partial.id >= 0) partials_.push_back(partial);
  }
  ends_.push_back(partials_.size());
  return {rounded(approx), this, static_cast<int>(ends_.size()) - 1};
}

// A slope of just 1 or -1 takes no multiplication.
Approx Tape::chained(const Approx& gradient, const Approx& slope) const {
  if (std::abs(slope.value) != 1 || slope.error != 0 || slope.doubts != 0)
    return rounded(gradient * rounded(slope));
  return slope.value > 0 ? gradient : -gradient;
}

std::vector<Approx> Tape::gradients(const Reals& results, const Values& cotangent,
                                    InPlace inPlace) const {
  // Autograd adds a few parts of a gradient one tensor at a time. More than that is a reduction.
  constexpr double kMostParts = 4;
  // A kernel may multiply the cotangent by its smallest factor first.
  const double underflow = kStepRoundoffs * std::max(precision_.storeTiny, precision_.workTiny);
  std::vector<Sum> sums(ends_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].id >= 0)
      sums[results[i].id].add(Approx{cotangent[i], underflow}.withIf(
          isHuge(cotangent[i], precision_), doubt::kOverflowInside));
  }
  std::vector<Approx> gradients(ends_.size());
  const bool hasCentred = firstCentred < std::ssize(ends_);
  Values squaredErrors(hasCentred ? ends_.size() : 0);
  for (std::size_t id = ends_.size(); id-- > 0;) {
    Sum& sum = sums[id];
    const std::size_t first = id > 0 ? ends_[id - 1] : 0;
    const bool isInPlace =
        inPlace == InPlace::all || (inPlace == InPlace::operands && first == ends_[id]);
    const double parts = isInPlace ? sum.terms : std::min(sum.terms, kMostParts);
    Terms kind{.areRandom = terms.areRandom};
    kind.areCentred = static_cast<Index>(id) >= firstCentred && first == ends_[id];
    // The terms' own errors have the cotangent's signs too.
    if (kind.areCentred && sum.terms >= kLongSum && sum.cancels())
      sum.error = std::min(sum.error, 6 * std::sqrt(squaredErrors[id]));
    const Approx total = sum.terms > 1 ? sum.total(precision_, stores_ ? parts : 0, kind)
                                       : Approx{sum.value, sum.error, sum.doubts, &precision_};
    gradients[id] = total.withIf(!std::isfinite(total.value), doubt::kConvention);
    for (std::size_t k = first; k < ends_[id] && sum.terms > 0; ++k) {
      const Approx part = chained(gradients[id], partials_[k].slope);
      sums[partials_[k].id].add(part);
      if (hasCentred) squaredErrors[partials_[k].id] += part.error * part.error;
    }
  }
  return gradients;
}

Real operator-(const Real& a) {
  return exactly(from(a, a.approx, [&] { return a.precision().exact(-1); }), -a.approx);
}

Real operator+(const Real& a, const Real& b) {
  return from(a, b, a.approx + b.approx,
              [&] { return std::pair(a.precision().exact(1), a.precision().exact(1)); });
}

Real operator*(const Real& a, const Real& b) {
  return from(a, b, a.approx * b.approx, [&] { return std::pair(b.approx, a.approx); });
}

Real operator/(const Real& a, const Real& b) {
  const Approx quotient = a.approx / b.approx;
  return from(a, b, quotient, [&] {
    return std::pair(a.precision().exact(1) / b.approx, -a.tape->rounded(quotient) / b.approx);
  });
}

Real call(double (*function)(double), const Real& a) {
  return {a.tape->rounded(lifted(function, a.approx)), a.tape};
}

Real call(double (*function)(double, double), const Real& a, const Real& b) {
  const double value = function(a.value(), b.value());
  double inherited = 0;
  Doubts doubts = a.approx.carried() | b.approx.carried();
  for (int corner = 0; corner < 4 && a.approx.error + b.approx.error > 0; ++corner) {
    allowFor(function(a.value() + (corner < 2 ? 1 : -1) * a.approx.error,
                      b.value() + (corner % 2 == 0 ? 1 : -1) * b.approx.error),
             value, inherited, doubts);
  }
  const Approx one = a.precision().exact(1);
  const bool rounds =
      std::isfinite(value) || (std::isfinite(a.value()) && std::isfinite(b.value()));
  return {a.tape->rounded((rounds ? step(value, inherited, one, one, kFunctionRoundoffs)
                                  : a.precision().exact(value))
                              .with(doubts)),
          a.tape};
}

Real exp(const Real& a) {
  const Approx result = exp(a.approx);
  return from(a, result, [&] { return result; });
}

Real log(const Real& a) {
  return from(a, lifted(std::log, a.approx), [&] { return a.precision().exact(1) / a.approx; });
}

Real log1p(const Real& a) {
  return from(a, lifted(std::log1p, a.approx), [&] { return (1 / (a.detached() + 1)).approx; });
}

Real sqrt(const Real& a) {
  // What goes under a root here is a sum of squares, which no kernel makes negative.
  const Approx result = lifted(
      a.value() >= 0 ? +[](double x) { return std::sqrt(std::max(x, 0.0)); }
                     : +[](double x) { return std::sqrt(x); },
      a.approx);
  return from(a, result, [&] { return a.precision().exact(0.5) / a.tape->rounded(result); });
}

Real pow(const Real& a, double exponent) {
  if (exponent == 1) return a;
  const auto power = [&](double by) {
    const auto ofSize = [](double x, double y) { return std::pow(std::max(x, 0.0), y); };
    // An exponent such as 1/3 is the result of a step, which kernels take in their own way.
    const bool isRounded = by * 256 != std::floor(by * 256);
    const Real rounded =
        a.scalar(by).widened(isRounded ? a.precision().workRoundoff * (1 + std::abs(by)) : 0);
    return a.value() >= 0 ? call(ofSize, a, rounded) : call(std::pow, a, rounded);
  };
  return from(a, power(exponent).approx, [&] { return (exponent * power(exponent - 1)).approx; });
}

Real tanh(const Real& a) {
  const Real result = call(std::tanh, a);
  return exactly(from(a, result.approx, [&] { return (1 - square(result)).approx; }),
                 result.approx);
}

Real sigmoid(const Real& a) {
  const Real result = call([](double x) { return 1 / (1 + std::exp(-x)); }, a);
  return exactly(from(a, result.approx, [&] { return (result * (1 - result)).approx; }),
                 result.widened(a.precision().workTiny).approx);
}

Approx either(const Approx& a, const Approx& b) {
  const double spread = std::abs(a.value / 2 - b.value / 2);
  return Approx{a.value / 2 + b.value / 2,
                spread * (1 + 2 * a.precision->storeRoundoff) + std::max(a.error, b.error),
                a.carried() | b.carried(), a.precision}
      .withIf(!std::isfinite(spread), doubt::kConvention);
}

Real abs(const Real& a) {
  Approx size = a.approx;
  size.value = std::abs(size.value);
  const auto slope = [&] {
    const bool isSure = !a.approx.mayBeZero() && !std::isnan(a.value());
    return Approx{isSure ? std::copysign(1, a.value()) : 0, isSure ? 0.0 : 1.0, a.approx.carried(),
                  &a.precision()};
  };
  return exactly(from(a, size, slope), size);
}

Real largest(std::span<const Real> terms) {
  Approx best = terms[0].approx;
  for (const Real& term : terms) {
    if (term.value() > best.value || std::isnan(term.value())) best = term.approx;
  }
  const auto mayWin = [best](const Real& term) {
    return !(term.value() + term.approx.error < best.value - best.error);
  };
  const bool isTied = std::ranges::count_if(terms, mayWin) > 1;
  for (const Real& term : terms) {
    best.doubts |= term.approx.carried();
    if (mayWin(term)) best.error = std::max(best.error, term.approx.error);
  }
  std::vector<Partial> partials;
  for (const Real& term : terms) {
    const double share = mayWin(term) ? (isTied ? 0.5 : 1) : 0;
    if (term.id >= 0)
      partials.push_back({term.id, {share, share == 0.5 ? 0.5 : 0, best.doubts, best.precision}});
  }
  Tape& tape = *terms[0].tape;
  return exactly(partials.empty() ? tape.exact(0) : tape.record(best, partials), best);
}

Real sum(Tape& tape, std::span<const Real> terms, double storedRoundings) {
  const Precision& p = tape.exact(0).precision();
  Sum total;
  std::vector<Partial> partials;
  for (const Real& term : terms) {
    total.add(term.approx);
    if (term.id >= 0) partials.push_back({term.id, p.exact(1)});
  }
  const Approx result = total.total(p, storedRoundings, tape.terms);
  return partials.empty() ? Real{tape.rounded(result), &tape} : tape.record(result, partials);
}

Real mean(Tape& tape, std::span<const Real> terms) {
  return sum(tape, terms) / static_cast<double>(terms.size());
}

Real centreOf(Tape& tape, std::span<const Real> terms) {
  const Real centre = mean(tape, terms);
  // CUDA merges partial moments by the square of their means' difference, times both counts.
  double most = 0;
  for (const Real& term : terms) most = std::max(most, finiteSize(term.value()));
  const double reach = 2 * most * static_cast<double>(terms.size());
  const Precision& p = centre.precision();
  return centre.withIf(p.cuda && reach * reach > p.workLargest, doubt::kOverflowInside);
}

Real logSumExp(Tape& tape, std::span<const Real> terms) {
  double most = -HUGE_VAL;
  for (const Real& term : terms) most = std::max(most, term.value());
  const Real shift = tape.exact(std::isinf(most) ? 0 : most);
  Reals powers;
  powers.reserve(terms.size());
  for (const Real& term : terms) powers.push_back(exp(term.detached() - shift));
  const Real result = log(sum(tape, powers)) + shift;
  // Kernels take the slope from the result, and so inherit its rounding.
  std::vector<Partial> partials;
  for (const Real& term : terms) {
    if (term.id >= 0) partials.push_back({term.id, exp(term.detached() - result).approx});
  }
  return partials.empty() ? result : exactly(tape.record(result.approx, partials), result.approx);
}

}  // namespace opdrift
