// How operators are called, in the dispatcher and in Python.
//
// A spelling is a name, with its overload after a dot, and then words for the arguments:
//
//   0, 1, ...       an operand, or None if the node has fewer
//   *               all the operands, as a list
//   alpha           an attribute; `reduction` becomes its number for ATen, and an empty list None
//                   if a ? follows
//   g, y, indices   for a backward operator: the cotangent, the result and its indices
//   @shape, @dtype  of the first operand
//   None, true, false, #1, #0.5, #[-1], @f32
//   $0, $1, ...     the result of an earlier step, where "; " joins several calls
//   $0.1            a later result of a step that has several
//   mask2, mask3    for a backward operator with that many gradients: the first alone
//   [$0], [$0:3], []  a list of one, of three in a row, or of none
//   [$0/3]          a list of the three parts of one tensor
//   key=word        an argument that Python takes by name
//
// A name alone takes all the operands and then the attributes, in order. With no spelling, the
// operator's own name stands in, after "torch." in Python. A leading dot makes it a method.
#pragma once

#include "core/ops/registry.h"

namespace opdrift {

AtenCall spell(std::string_view spelling, const BoundOp& boundOp, int operands,
               const TensorType* self = nullptr);

// The node's forward call, in place if that is its way. For out=, the caller adds the tensor.
AtenCall callOf(const Node& node, const BoundOp& boundOp);

// Whether a backward call is given the forward call's result or indices.
bool readsSaved(const AtenCall& call);

// The padding that puts `rows` rows of zeros before a tensor of this rank.
Shape paddingForRows(int rank, Index rows);

// Names the tensor that an argument stands for.
using NameOf = std::function<std::string(int operand)>;

std::vector<std::string> pythonArguments(const AtenCall& call, const NameOf& nameOf);

}  // namespace opdrift
