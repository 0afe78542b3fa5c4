#include "core/ir/experiment.h"

#include <algorithm>

#include "core/base/text.h"

namespace opdrift {

// PyTorch has no one type of error for what it lacks on purpose.
static bool tellsOfLimit(std::string message) {
  std::ranges::transform(message, message.begin(), [](unsigned char c) { return std::tolower(c); });
  constexpr std::array kPhrases{
      "not implemented",      "not yet implemented", "nyi",
      "unimplemented",        "not support",         "unsupported",
      "n't support",          "only support",        "not differentiable",
      "ill-defined",          "not yet supported",   "with arguments from the '",
      "did not expect",       "not well defined",    "is not currently",
      "is not computed when", "is singular"};
  return std::ranges::any_of(
      kPhrases, [&](const char* phrase) { return message.find(phrase) != std::string::npos; });
}

Observation Observation::ofError(std::string_view message) {
  const bool isInternal = message.find("INTERNAL ASSERT FAILED") != std::string_view::npos;
  const Status status = isInternal ? Status::failedInside : Status::refused;
  return {tellsOfLimit(std::string(message)) ? Status::unsupported : status,
          std::string(trim(message))};
}

std::vector<Transform> modesOf(CrossCheck check) {
  using enum Transform;
  switch (check) {
    case CrossCheck::reverse:
      return {reverse};
    case CrossCheck::forward:
      return {forward};
    case CrossCheck::reverseOverReverse:
      return {reverse, reverse};
    case CrossCheck::forwardOverReverse:
      return {reverse, forward};
    case CrossCheck::reverseOverForward:
      return {forward, reverse};
    case CrossCheck::forwardOverForward:
      return {forward, forward};
    default:
      return {};
  }
}

Values direction(Index elements, Index salt) {
  Values values(elements);
  for (Index i = 0; i < elements; ++i)
    values[i] = std::cos(static_cast<double>((i + salt) * (i + salt)));
  return values;
}

}  // namespace opdrift
