// The calls that a user's kernel may be given, as python/opdrift/kernel infers them from an
// example.
#pragma once

#include <optional>

#include "core/ir/program.h"

namespace opdrift::kernel {

// A size that one or more axes share.
struct Size {
  std::string name;
  Index example = 1;
  Index least = 1;
  Index most = 1;
  Index step = 1;
  Shape choices;  // If the user has listed them.

  // The allowed size that is nearest.
  Index fitted(Index wanted) const;
};

// `factor` times one of the sizes, plus `offset`. With no size it is a constant.
struct Extent {
  int size = -1;
  Index factor = 1;
  Index offset = 0;

  Index at(const Shape& sizes) const { return offset + (size < 0 ? 0 : factor * sizes[size]); }
};
using Extents = std::vector<Extent>;

// The values that an operand may hold.
struct Domain {
  enum class Kind : std::uint8_t {
    free,
    bounded,
    choices,
    // These three are bounded too, and keep an order along the last axis.
    distinct,
    sorted,
    offsets,  // Sorted, from the lowest value to the highest.
  };

  Kind kind = Kind::free;
  // Of a free operand, these are only the example's range.
  double low = -1;
  double high = 1;
  std::optional<Extent> highest;  // In place of `high`, where that follows a size.
  Values special;                 // The choices, or values such as an ignored class.
};

struct Parameter {
  std::string name;
  DType dtype = DType::f32;
  Extents shape;
  Domain domain;
  bool requiresGrad = false;
  bool isWritten = false;
};

// The operands of one call, and what the backward pass starts from.
struct Call {
  Shape sizes;
  DType dtype = DType::f32;
  std::vector<Input> operands;
  // Only a run tells the results' shapes, so these have the right rank and no more.
  std::vector<Input> cotangents;
};

struct Signature {
  std::vector<Size> sizes;
  std::vector<Parameter> parameters;
  std::vector<Extents> temporaries;  // The reference's, which may be larger than any operand.
  std::vector<int> resultRanks;
  // The example's comes first. Every operand that has it there takes the call's.
  std::vector<DType> dtypes;
  bool variesLayouts = true;
  bool variesExtremes = true;
  bool drawsNonFinite = false;

  Shape exampleSizes() const;
  // The elements of the largest tensor of such a call.
  double footprint(const Shape& sizes) const;
  // Contiguous, with ordinary values.
  Call plainCall(const Shape& sizes, DType dtype) const;
  // Makes the operands follow the call's sizes and dtype, and brings their values into their
  // domains. Nothing if that cannot be done.
  std::optional<Call> repaired(Call call) const;
};

// An input as a program writes it, such as "f32[4,64] fill=uniform(-1,1) seed=3".
std::string recipeOf(const Input& input);
Input parseRecipe(std::string_view recipe);

}  // namespace opdrift::kernel
