// RBF kernels between the rows of two matrices, and the products that kernel methods need.
#pragma once

#include "isa.hpp"
#include "matrix.hpp"

namespace pufast {

/// The n rows of x against the m rows of y. Both are finite, uncentred and, if sparse, canonical.
struct Pairs {
  Matrix x, y;
  const double* scale = nullptr;  ///< multiplies each column, or null
  double gamma = 1;
  bool single = false;  ///< float arithmetic, wherever that is accurate
};

/// The kernel is exp(-gamma |x[i] - y[j]|^2). Its exponent is right to about 1e-5 in float and
/// 1e-12 in double, wherever the rows lie, and depends on no other row of x. The extra memory is
/// one copy of y.
template <Isa>
struct Kernels {
  /// out is n x m: the squared distances, in double. Equal rows give exactly 0.
  static void distances(const Context& ctx, const Pairs& pairs, double* out);

  /// out is n x m: the kernel, as floats if pairs.single and otherwise as doubles.
  static void rbf(const Context& ctx, const Pairs& pairs, void* out);

  /// out[i] = sum over j of weights[j] kernel(i, j), without storing the matrix. Short sums are
  /// added in double and in a fixed order. A long y is not copied, if x is shorter.
  static void matvec(const Context& ctx, const Pairs& pairs, const double* weights, double* out);

  /// out = a b, contiguous. a and b are row-major and of one type, which out shares.
  static void product(const Context& ctx, const Matrix& a, const Matrix& b, void* out);

  /// out = gram vector, in the row-major gram's precision and from its upper triangle alone.
  static void symmetric_product(const Context& ctx, const Matrix& gram, const double* vector,
                                double* out);
};

}  // namespace pufast
