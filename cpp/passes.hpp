// The passes that a solver makes over a matrix.
//
// A coefficient or gradient has cols + 1 entries a score, the intercept last. Sums are added in
// double and in an order fixed by the shape and the thread count, so a run repeats bit for bit.
#pragma once

#include <cstdint>
#include <vector>

#include "isa.hpp"
#include "matrix.hpp"
#include "objectives.hpp"

namespace pufast {

struct Evaluation {
  Objective objective;
  const double* coef = nullptr;         ///< scores x (cols + 1)
  const double* label = nullptr;        ///< one a row, or null if there are marks
  const std::uint8_t* marks = nullptr;  ///< labels of 0 and 1, a byte each
  const double* weight = nullptr;       ///< one a row, or null for ones
  double* parts = nullptr;              ///< out: the weighted sum of each part
  double* gradient = nullptr;           ///< out: that of the mixed parts, shaped as coef
  double* curvature = nullptr;          ///< out, or null: curvatures_for(scores) x rows, weighted
};

/// The Hessian whose row curvatures an Evaluation wrote, times a vector.
struct HessianProduct {
  int n_scores = 1;
  const double* curvature = nullptr;
  const double* vector = nullptr;  ///< n_scores x (cols + 1)
  double* out = nullptr;           ///< shaped as vector
};

/// What any number of problems want from one read of a matrix.
struct Batch {
  std::vector<Evaluation> evaluations;
  std::vector<HessianProduct> products;
  bool native_precision = false;  ///< multiply dense floats as floats, which is faster
};

/// A row-major table of labels, of any type whose cells are 1, 2, 4 or 8 bytes.
struct LabelTable {
  const void* cells;
  const void* values;  ///< two cells: that of an unlabeled row, and that of a labeled one
  Index rows, cols, cell_bytes;
};

/// Sums that column_moments gives for each column.
constexpr int kMoments = 4;

/// For 64 columns of a row, a bit each: those whose value is not 0, and those where it is 1.
struct Marks {
  std::uint64_t nonzero, one;
};

template <Isa>
struct Passes {
  /// out[k][i] = x[i] . coef[k] + its intercept, for each of `lines` lines of coefficients.
  static void scores(const Context& ctx, const Matrix& x, Index lines, const double* coef,
                     double* out);

  /// Risks, gradients, row curvatures and Hessian products, in one read of the matrix. A NaN or an
  /// infinity in the matrix always reaches every gradient.
  static void together(const Context& ctx, const Matrix& x, const Batch& batch);

  /// out is cols x rows, with 1 for a labeled cell. False if a cell has the bits of neither value.
  static bool label_lines(const Context& ctx, const LabelTable& table, std::uint8_t* out);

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
