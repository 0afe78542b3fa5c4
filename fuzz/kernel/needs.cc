// Learns what a fault needs, by changing one thing at a time in its smallest call.

#include <algorithm>
#include <bit>

#include "core/base/text.h"
#include "core/ir/print.h"
#include "fuzz/kernel/shrink.h"

namespace opdrift::kernel {
namespace {

using Clauses = std::vector<std::string>;

struct Sizes {
  Shape failing;
  Shape passing;

  bool areToldApartBy(const std::function<bool(Index)>& fails) const {
    return std::ranges::all_of(failing, fails) && std::ranges::none_of(passing, fails);
  }
};

Shape sizesAround(const Size& size, Index found) {
  const auto width = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(found)));
  Shape sizes{1,         2,         3,         found / 2, found - 1, found,
              found + 1, found + 2, found + 3, 2 * found, 3 * found};
  sizes.insert(sizes.end(), {width / 2, width / 2 + 1, width * 3 / 4, width - 1, width, width + 1,
                             width * 3 / 2, 2 * width, 2 * width + 1, 4 * width, size.example});
  for (Index unit = 4; unit < std::max<Index>(width, 512); unit *= 2)
    sizes.push_back((found / unit + 1) * unit);
  for (Index& each : sizes) each = size.fitted(each);
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

std::string ruleOf(const Sizes& sizes) {
  const Index first = sizes.failing.front();
  const Index last = sizes.failing.back();
  if (first == last) return strCat("is ", first);
  if (sizes.areToldApartBy([&](Index n) { return n <= last; })) return strCat("is at most ", last);
  // Only a size that passed right below the first failure shows where the threshold is.
  const auto above = std::ranges::lower_bound(sizes.passing, first);
  const Index below = above != sizes.passing.begin() ? above[-1] : 0;
  const std::string over = first - below <= 1 + below / 256 ? strCat("over ", below)
                                                            : strCat("about ", first, " or more");
  if (sizes.areToldApartBy([&](Index n) { return n >= first; })) return "is " + over;
  if (sizes.areToldApartBy([](Index n) { return (n & (n - 1)) != 0; }))
    return "is not a power of two";
  for (Index unit = 2; unit <= last; unit *= 2) {
    if (sizes.areToldApartBy([&](Index n) { return n % unit == 0; }))
      return strCat("is a multiple of ", unit);
    if (sizes.areToldApartBy([&](Index n) { return n % unit != 0; }))
      return strCat("is not a multiple of ", unit);
    if (sizes.areToldApartBy([&](Index n) { return n >= first && n % unit != 0; }))
      return strCat("is ", over, " and not a multiple of ", unit);
  }
  const auto few = [](const Shape& all) {
    return join(std::span(all).first(std::min<std::size_t>(all.size(), 5)), ", ");
  };
  return strCat("is a size such as ", few(sizes.failing), " (and not ", few(sizes.passing), ')');
}

class Learner {
 public:
  Learner(const Signature& signature, const Call& call, const Trial& trial)
      : signature_(signature), call_(call), trial_(trial) {}

  void learnDTypes(Clauses& clauses) const {
    std::vector<std::string_view> failing{info(call_.dtype).torchName};
    bool anyPasses = false;
    for (const DType dtype : signature_.dtypes) {
      if (dtype == call_.dtype) continue;
      const Outcome outcome = outcomeWith([&](Call& call) { call.dtype = dtype; });
      if (outcome == Outcome::fails) failing.push_back(info(dtype).torchName);
      // Coarser rounding may only hide the fault.
      const bool hides = isHalf(dtype) && !isHalf(call_.dtype);
      anyPasses = anyPasses || (outcome == Outcome::passes && !hides);
    }
    if (anyPasses) clauses.push_back("the dtype is " + join(failing, " or "));
  }

  void learnSize(std::size_t i, Clauses& clauses) const {
    Sizes sizes;
    for (const Index size : sizesAround(signature_.sizes[i], call_.sizes[i])) {
      const Outcome outcome = size == call_.sizes[i]
                                  ? Outcome::fails
                                  : outcomeWith([&](Call& call) { call.sizes[i] = size; });
      if (outcome == Outcome::fails) sizes.failing.push_back(size);
      if (outcome == Outcome::passes) sizes.passing.push_back(size);
    }
    if (!sizes.passing.empty() && !sizes.failing.empty())
      clauses.push_back(strCat(signature_.sizes[i].name, ' ', ruleOf(sizes)));
  }

  void learnTensor(std::vector<Input> Call::* list, std::size_t i, const std::string& name,
                   Clauses& clauses) const {
    const Input& input = (call_.*list)[i];
    const Layout& layout = input.contents.layout;
    const auto passesWith = [&](const Contents& contents) {
      return outcomeWith([&](Call& call) { (call.*list)[i].contents = contents; }) ==
             Outcome::passes;
    };
    if (layout != Layout{} && passesWith({input.contents.fill, input.contents.patches}))
      clauses.push_back(strCat(name, " has a layout such as ", print(layout)));
    if (list == &Call::cotangents) return;
    Fill plain = signature_.plainCall(call_.sizes, call_.dtype).operands[i].contents.fill;
    // In a small tensor, ordinary values may pass or fail by chance.
    int passes = 0;
    for (int round = 0; round < 8 && passes < 3; ++round, plain.seed += 100)
      passes += passesWith({plain, {}, layout}) ? 1 : 0;
    if (passes < 3) return;
    const auto [low, high] = std::ranges::minmax(storedValues(input.contents, input.type));
    clauses.push_back(
        low == high || !input.contents.patches.empty()
            ? strCat(name, " holds values such as ", remarkableValue(input))
            : strCat(name, " holds values such as these, from ", brief(low), " to ", brief(high)));
  }

 private:
  static std::string brief(double value) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%g", value);
    return text.data();
  }

  static std::string remarkableValue(const Input& input) {
    const std::vector<Patch>& patches = input.contents.patches;
    return brief(patches.empty() ? storedValues(input.contents, input.type)[0] : patches[0].value);
  }

  Outcome outcomeWith(const std::function<void(Call&)>& change) const {
    Call changed = call_;
    change(changed);
    const std::optional<Call> valid = signature_.repaired(std::move(changed));
    return valid ? trial_(*valid) : Outcome::unknown;
  }

  const Signature& signature_;
  const Call& call_;
  const Trial& trial_;
};

}  // namespace

Clauses needsOf(const Signature& signature, const Call& call, const Trial& trial) {
  const Learner learner(signature, call, trial);
  Clauses clauses;
  learner.learnDTypes(clauses);
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (call.operands[i].storedCount() > 0)
      learner.learnTensor(&Call::operands, i, signature.parameters[i].name, clauses);
  }
  for (std::size_t i = 0; i < call.cotangents.size(); ++i)
    learner.learnTensor(&Call::cotangents, i, "the incoming gradient", clauses);
  for (std::size_t i = 0; i < call.sizes.size(); ++i) learner.learnSize(i, clauses);
  return clauses;
}

}  // namespace opdrift::kernel
