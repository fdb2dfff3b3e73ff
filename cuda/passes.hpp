// The passes that a solver makes over a matrix on the GPU.
//
// There are no atomics: sums are added in double and in an order fixed by the shape and the device,
// so a run repeats bit for bit on one device.
#pragma once

#include "objectives.hpp"
#include "tables.hpp"

namespace pufast::gpu {

/// A sparse matrix by columns, cut into pieces so that one full column does not hold up the rest.
struct Columns {
  Lines pieces;
  const Index* first_piece = nullptr;  ///< count + 1
  Index count = 0;
};

/// What follows the slopes in a line of a pass's sums: the intercept's entry, and then the kParts
/// sums in the first line, or zeros in the second.
constexpr int kTotals = 1 + kParts;

/// One pass: score each row, apply a step to the scores, and sum the rows times the results.
struct Pass {
  enum class Step {
    score,      ///< out = the scores, and nothing is summed
    objective,  ///< out = the gradient and the parts, scores x (cols + kTotals)
    hessian,    ///< out = the Hessian times the coefficients, laid out the same
  };
  Step step = Step::score;
  Objective objective;
  int scores = 1;
  bool single = false;           ///< dense floats only: slopes, centre and products are floats too
  const void* slopes = nullptr;  ///< scores x cols
  const void* centre = nullptr;  ///< dense only: subtracted from each row
  double intercepts[kMaxScores] = {};
  const double* label = nullptr;
  const double* weight = nullptr;  ///< or null for ones
  double* curvature = nullptr;     ///< read by `hessian`; written by `objective` unless null
  double* out = nullptr;
};

/// Lines of coefficients that share one read of a matrix. Each takes registers in every thread.
constexpr int kGroupLines = 8;

/// Passes that share a read. They have one centre and one precision, their slopes follow each other
/// in memory, and so do their outputs. Either all are `score` or none is.
struct Group {
  Pass passes[kGroupLines];
  int first_line[kGroupLines] = {};
  int count = 0, lines = 0;

  bool has_room_for(const Pass& pass) const { return lines + pass.scores <= kGroupLines; }
  void add(const Pass& pass) {
    first_line[count] = lines;
    passes[count++] = pass;
    lines += pass.scores;
  }
};

/// Sums that column_moments gives for each column.
constexpr int kMoments = 4;

/// Reads the matrix once, unless eight rows of it overflow a tile (about 4,000 bytes a row).
void run_pass(const Context& ctx, const Dense& x, const Pass& pass);
/// The same. The slopes leave a tile less room: about 1,500 to 2,300 bytes a row.
void run_pass(const Context& ctx, const Dense& x, const Group& group);

/// Reads the rows once, and the columns once unless the step is `score`.
void run_pass(const Context& ctx, const Lines& rows, const Columns& columns, const Pass& pass);
/// The same. Takes a double of scratch memory for each row and line.
void run_pass(const Context& ctx, const Lines& rows, const Columns& columns, const Group& group);

/// out is kMoments x cols: the weighted sums of x and of x^2 where x is not NaN, the weight of the
/// NaNs (positive if there is any), and the weight of the values other than 0, 1 and NaN.
void column_moments(const Context& ctx, const Dense& x, const double* centre, const double* weight,
                    double* out);
void column_moments(const Context& ctx, const Columns& columns, const double* weight, double* out);

/// out is cols x (cols + 1): on and above its diagonal, the sum over rows of weight[i] x[i]'
/// [x[i], 1]. A row of weight 0 is not read.
///
/// Dense rows are multiplied in their own type, and at most 128 are added in it, as on the CPU.
void gram(const Context& ctx, const Dense& x, const double* centre, const double* weight,
          double* out);
/// Takes (cols + 1) doubles of scratch memory for each piece.
void gram(const Context& ctx, const Lines& rows, const Columns& columns, const double* weight,
          double* out);

}  // namespace pufast::gpu
