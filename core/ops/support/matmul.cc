#include "core/ops/support/matmul.h"

#include <Eigen/Core>

namespace opdrift {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Matrix load(MatrixView view) {
  if (!view.isTransposed) return Eigen::Map<const Matrix>(view.data, view.rows, view.columns);
  return Eigen::Map<const Matrix>(view.data, view.columns, view.rows).transpose();
}

Matrix finitePart(const Matrix& matrix) { return matrix.array().isFinite().select(matrix, 0); }

void addNonFinite(const Precision& precision, const Matrix& a, const Matrix& b,
                  std::vector<Sum>& sums) {
  for (Index k = 0; k < a.cols(); ++k) {
    for (Index i = 0; i < a.rows(); ++i) {
      for (Index j = 0; !std::isfinite(a(i, k)) && j < b.cols(); ++j) {
        addNonFiniteTerm(precision, a(i, k), b(k, j), sums[i * b.cols() + j]);
      }
    }
    for (Index j = 0; j < b.cols(); ++j) {
      for (Index i = 0; !std::isfinite(b(k, j)) && i < a.rows(); ++i) {
        addNonFiniteTerm(precision, b(k, j), a(i, k), sums[i * b.cols() + j]);
      }
    }
  }
}

}  // namespace

double flushedBelow(const Precision& precision) {
  return precision.dtype == DType::bf16 ? precision.workTiny : 0;
}

void addNonFiniteTerm(const Precision& precision, double big, double other, Sum& sum) {
  if (std::isinf(big) && std::abs(other) <= flushedBelow(precision)) {
    sum.uncertainties |= uncertain::kMayBeNonFinite;
  } else {
    sum.value += big * other;
  }
}

std::vector<Sum> multiply(const Precision& precision, MatrixView a, MatrixView b, Terms kind) {
  const auto isFinite = [](MatrixView view) {
    return allFinite({view.data, static_cast<std::size_t>(view.rows * view.columns)});
  };
  const bool areFinite = isFinite(a) && isFinite(b);
  Matrix finiteLeft = areFinite ? load(a) : finitePart(load(a));
  Matrix finiteRight = areFinite ? load(b) : finitePart(load(b));
  const Matrix value = finiteLeft * finiteRight;
  finiteLeft = finiteLeft.cwiseAbs();
  finiteRight = finiteRight.cwiseAbs();
  const Matrix magnitude = finiteLeft * finiteRight;
  Matrix squares;
  if (kind.areCentred) squares = Matrix(finiteLeft.cwiseAbs2()) * Matrix(finiteRight.cwiseAbs2());
  const Eigen::VectorXd rowFlush = (flushedBelow(precision) * finiteLeft).rowwise().sum();
  const Eigen::RowVectorXd columnFlush = (flushedBelow(precision) * finiteRight).colwise().sum();

  std::vector<Sum> sums;
  sums.reserve(value.size());
  for (Index i = 0; i < value.rows(); ++i) {
    for (Index j = 0; j < value.cols(); ++j) {
      sums.push_back({value(i, j), magnitude(i, j), rowFlush[i] + columnFlush[j],
                      static_cast<double>(a.columns), 0, kind.areCentred ? squares(i, j) : 0});
    }
  }
  if (!areFinite) addNonFinite(precision, load(a), load(b), sums);
  return sums;
}

}  // namespace opdrift
