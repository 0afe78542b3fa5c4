// How a call says that it takes a list with gaps, or gives a list.
#pragma once

#include <optional>
#include <span>

#include "core/ops/call.h"

namespace opdrift {

// A last argument of this name is not passed. The call gives a list, and it picks the result.
inline constexpr std::string_view kListItem = "[]";

// ATen's `Tensor?[] indices`, in which an empty TensorRef is None.
inline bool isIndexList(const Argument& argument) {
  return argument.name == "indices" && std::holds_alternative<TensorList>(argument.value);
}

// Takes the kListItem off a call's arguments.
inline std::optional<Index> takeListItem(std::span<const Argument>& arguments) {
  if (arguments.empty() || arguments.back().name != kListItem) return std::nullopt;
  const Index item = std::get<Index>(arguments.back().value);
  arguments = arguments.first(arguments.size() - 1);
  return item;
}

}  // namespace opdrift
