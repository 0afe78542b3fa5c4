#include "fuzz/kernel/shrink.h"

#include <algorithm>
#include <set>

#include "core/ir/edit.h"
#include "core/reduce/cost.h"
#include "core/reduce/variants.h"

namespace opdrift::kernel {
namespace {

// Past this many, values are left to their recipe, which is shorter.
constexpr Index kMostSpelledOut = 64;

using Attempt = std::function<bool(Call)>;

std::vector<Input*> tensorsOf(Call& call) {
  std::vector<Input*> tensors;
  for (auto* list : {&call.operands, &call.cotangents}) {
    for (Input& input : *list) tensors.push_back(&input);
  }
  return tensors;
}

// Compared from left to right.
std::tuple<double, double, bool, double> costOf(const Signature& signature, Call call) {
  double layouts = 0;
  double values = 0;
  for (const Input* tensor : tensorsOf(call)) {
    layouts += costOf(tensor->contents.layout);
    values += costOf(tensor->contents);
  }
  return {extentOf(call.sizes), layouts, call.dtype != signature.dtypes[0], values};
}

bool shrinkSizes(const Call& call, const Attempt& attempt) {
  for (std::size_t i = 0; i < call.sizes.size(); ++i) {
    for (const Index size : smallerSizes(call.sizes[i])) {
      Call smaller = call;
      smaller.sizes[i] = size;
      if (attempt(std::move(smaller))) return true;
    }
  }
  return false;
}

// The rows that fail may be the last ones, whose values a shorter fill would not reach.
bool keepFailingValues(const Signature& signature, const Call& call, const Attempt& attempt) {
  if (signature.footprint(call.sizes) > 16 * kMostSpelledOut) return false;
  for (std::size_t i = 0; i < call.sizes.size(); ++i) {
    for (const Keep keep : {Keep::head, Keep::tail}) {
      Call smaller = call;
      smaller.sizes[i] = signature.sizes[i].fitted((call.sizes[i] + 1) / 2);
      for (std::size_t k = 0; k < call.operands.size(); ++k) {
        const Extents& shape = signature.parameters[k].shape;
        for (Index axis = 0; axis < std::ssize(shape); ++axis)
          shorten(smaller.operands[k], axis, shape[axis].at(smaller.sizes), keep);
      }
      if (signature.footprint(smaller.sizes) <= kMostSpelledOut && attempt(std::move(smaller)))
        return true;
    }
  }
  return false;
}

std::vector<Input> withPlainerLayoutsAlone(const Input& input) {
  std::vector<Input> variants;
  for (const Input& variant : withPlainerLayouts(input)) {
    variants.emplace_back(input).contents.layout = variant.contents.layout;
    resize(variants.back(), input.type.shape);
  }
  return variants;
}

bool varyEachTensor(Call call, const Attempt& attempt,
                    std::vector<Input> (*variantsOf)(const Input&)) {
  for (Input* tensor : tensorsOf(call)) {
    const Input original = *tensor;
    for (Input& variant : variantsOf(original)) {
      *tensor = std::move(variant);
      if (attempt(call)) return true;
    }
    *tensor = original;
  }
  return false;
}

std::string keyOf(Call call) {
  std::string key;
  for (const Input* tensor : tensorsOf(call)) key += recipeOf(*tensor);
  return key;
}

}  // namespace

Call shrink(const Signature& signature, Call call, const Trial& trial) {
  std::set<std::string> tried;
  std::optional<Call> simpler;
  bool isOutOfTime = false;
  const Attempt attempt = [&](Call wanted) {
    std::optional<Call> valid = signature.repaired(std::move(wanted));
    if (!valid || !(costOf(signature, *valid) < costOf(signature, call)) ||
        !tried.insert(keyOf(*valid)).second)
      return false;
    const Outcome outcome = trial(*valid);
    isOutOfTime = outcome == Outcome::outOfTime;
    if (outcome == Outcome::fails) simpler = std::move(valid);
    return simpler || isOutOfTime;
  };
  const auto inExampleDType = [&] {
    Call converted = call;
    converted.dtype = signature.dtypes[0];
    return converted;
  };
  const std::vector<std::function<bool()>> passes{
      [&] { return attempt(signature.plainCall(call.sizes, call.dtype)); },
      [&] { return attempt(inExampleDType()); },
      [&] { return varyEachTensor(call, attempt, withPlainerLayoutsAlone); },
      [&] { return shrinkSizes(call, attempt); },
      [&] { return keepFailingValues(signature, call, attempt); },
      [&] { return varyEachTensor(call, attempt, withPlainerValues); }};
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& pass : passes) {
      while (!isOutOfTime && pass() && simpler) {
        call = *std::exchange(simpler, std::nullopt);
        changed = true;
      }
    }
  }
  return call;
}

}  // namespace opdrift::kernel
