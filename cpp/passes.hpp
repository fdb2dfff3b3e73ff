// The passes that a solver makes over a matrix.
//
// A coefficient or gradient has cols + 1 entries a score, the intercept last. Sums are added in
// double and in an order fixed by the shape and the thread count, so a run repeats bit for bit.
#pragma once

#include <cstdint>

#include "isa.hpp"
#include "matrix.hpp"
#include "objectives.hpp"

namespace pufast {

struct Evaluation {
  Objective objective;
  const double* coef = nullptr;    ///< scores x (cols + 1)
  const double* label = nullptr;   ///< one a row
  const double* weight = nullptr;  ///< one a row, or null for ones
  bool native_precision = false;   ///< multiply dense floats as floats, which is faster
  double* parts = nullptr;         ///< out: the weighted sum of each part
  double* gradient = nullptr;      ///< out: that of the mixed parts, shaped as coef
  double* curvature = nullptr;     ///< out, or null: curvatures_for(scores) x rows, weighted
};

/// Sums that column_moments gives for each column.
constexpr int kMoments = 4;

/// For 64 columns of a row, a bit each: those whose value is not 0, and those where it is 1.
struct Marks {
  std::uint64_t nonzero, one;
};

template <Isa>
struct Passes {
  /// out[i] = x[i] . coef + intercept. O(stored) time.
  static void scores(const Context& ctx, const Matrix& x, const double* coef, double* out);

  /// Risk, gradient and row curvatures, in one read of the matrix. A NaN or an infinity in the
  /// matrix always reaches the gradient.
  static void evaluate(const Context& ctx, const Matrix& x, const Evaluation& evaluation);

  /// The Hessian whose row curvatures `evaluate` wrote, times `vector`, in one read of the matrix.
  static void hessian_product(const Context& ctx, const Matrix& x, int n_scores,
                              const double* curvature, const double* vector, double* out);

  /// out = sum over rows of weight[i] [x[i], 1]' [x[i], 1], of side cols + 1. Weights may have
  /// either sign, and rows of weight 0 cost nothing. Dense floats are multiplied as floats.
  static void gram(const Context& ctx, const Matrix& x, const double* weight, double* out);

  /// out is kMoments x cols: the weighted sums of x and of x^2 where x is not NaN, the weight of
  /// the NaNs (positive if there is any), and the weight of the values other than 0, 1 and NaN.
  static void column_moments(const Context& ctx, const Matrix& x, const double* weight,
                             double* out);

  /// The first half of packing a dense matrix: fills rows x mark_words(cols) marks, and the
  /// rows + 1 entries of indptr.
  static void mark_nonzeros(const Context& ctx, const Matrix& x, Marks* marks, Index* indptr);

  /// The second half: copies the marked entries, in the matrix's value type.
  static void gather_nonzeros(const Context& ctx, const Matrix& x, const Marks* marks,
                              const Index* indptr, void* values, std::int32_t* indices);
};

inline Index mark_words(Index cols) { return (cols + 63) / 64; }

}  // namespace pufast
