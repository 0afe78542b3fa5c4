// Matrix products with their bounds.
#pragma once

#include "core/numerics/bounded.h"

namespace opdrift {

// A row-major matrix, or the transpose of one.
struct MatrixView {
  const double* data;
  Index rows;
  Index columns;
  bool isTransposed = false;

  MatrixView transposed() const { return {data, columns, rows, !isTransposed}; }
};

// The processors' bfloat16 dot-product instructions read an operand below this as zero.
double flushedBelow(const Precision& precision);

// Adds big * other, where `big` is not finite.
void addNonFiniteTerm(const Precision& precision, double big, double other, Sum& sum);

// One sum for each element of a·b, in row-major order.
std::vector<Sum> multiply(const Precision& precision, MatrixView a, MatrixView b, Terms kind);

}  // namespace opdrift
