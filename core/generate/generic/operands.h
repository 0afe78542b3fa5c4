// Draws the tensors of one generic call.
#pragma once

#include "core/generate/generic/expressions.h"
#include "core/generate/tensors.h"

namespace opdrift {

// What all the data of one call have in common.
struct OperandStyle {
  DType dtype;
  bool isComplex = false;
  ValueProfile profile = ValueProfile::ordinary;
  bool isContiguous = false;
  double gradChance = 0;
  // Of a storage other than the plain one: the conjugate or negative bit, and sparse.
  double bitChance = 0;
  double sparseChance = 0;
  double promotionChance = 0;  // That a later operand has another dtype.
  double reuseChance = 0;      // That an earlier input serves again.
};

class OperandSampler {
 public:
  OperandSampler(OperandStyle style, Expressions& expressions, Rng& rng)
      : style_(style), expressions_(expressions), rng_(rng) {}

  // `text` is such as index(s)[n]. Throws BadInput if the tensor is too large.
  void add(std::string_view text, Binding binding, Node& node);
  Program takeInputs() { return std::move(inputs_); }

 private:
  // False for a kind that is data, with or without a structure.
  bool fillAs(std::string_view kind, const Shape& parameters, Input& input);
  std::vector<Wrapper> drawWrappers(std::string_view kind, const TensorType& type);
  void addData(std::string_view kind, const Input& blank, Binding binding, Node& node);
  ValueId append(Input input);

  OperandStyle style_;
  Expressions& expressions_;
  Rng& rng_;
  Program inputs_;
  std::vector<ValueId> data_;
};

}  // namespace opdrift
