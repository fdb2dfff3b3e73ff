// What a pass does with one row's scores or one value, whatever the matrix's layout.
#pragma once

#include <cfloat>

#include "device.cuh"
#include "passes.hpp"

namespace pufast::gpu {

struct DeviceMath {
  PUFAST_INLINE static double exp(double x) { return ::exp(x); }
  PUFAST_INLINE static double log1p(double x) { return ::log1p(x); }
  PUFAST_INLINE static double sqrt(double x) { return ::sqrt(x); }
};

/// One row's terms. Every thread has the same objective, so choosing it here costs little, and it
/// spares building each kernel once for each.
template <int Scores>
__device__ __forceinline__ Terms<double, Scores> terms_at(const Objective& objective,
                                                          const double* z, double label) {
  Terms<double, Scores> terms = {};
  with_objective(objective.kind, [&](auto row) {
    using Row = decltype(row);
    if constexpr (Row::kScores == Scores) terms = Row::template at<DeviceMath>(objective, z, label);
  });
  return terms;
}

/// The pass's step for one row.
template <int Scores>
class RowStep {
 public:
  /// Starts to read what the step needs. Other work can hide the wait.
  __device__ void fetch(const Pass& pass, Index rows, Index row) {
    if (pass.step == Pass::Step::objective) {
      given_[0] = pass.label[row];
      given_[1] = pass.weight ? pass.weight[row] : 1.0;
    } else if (pass.step == Pass::Step::hessian) {
      for (int k = 0; k < curvatures_for(Scores); ++k) given_[k] = pass.curvature[k * rows + row];
    }
  }

  /// Replaces the scores z by the row's factors in the gradient, and may add to `parts`.
  __device__ void apply(const Pass& pass, Index rows, Index row, double* z, double* parts) const {
    if (pass.step == Pass::Step::objective) {
      const double weight = given_[1];
      const auto terms = terms_at<Scores>(pass.objective, z, given_[0]);
      for (int k = 0; k < kParts; ++k) parts[k] += weight * terms.parts[k];
      for (int k = 0; k < Scores; ++k) z[k] = weight * terms.gradient[k];
      if (!pass.curvature) return;
      for (int k = 0; k < curvatures_for(Scores); ++k) {
        pass.curvature[k * rows + row] = weight * terms.curvature[k];
      }
    } else if (pass.step == Pass::Step::score) {
      pass.out[row] = z[0];
    } else if constexpr (Scores == 1) {
      z[0] *= given_[0];
    } else {
      const double first = z[0], second = z[1];
      z[0] = given_[0] * first + given_[1] * second;
      z[1] = given_[1] * first + given_[2] * second;
    }
  }

 private:
  double given_[Scores + 1] = {};  ///< the label and the weight, or the curvatures
};

/// The steps of a group. Each pass has kLanes of the block's threads, which share out its rows.
class GroupStep {
 public:
  static constexpr int kLanes = 16, kThreads = kLanes * kGroupLines;

  __device__ explicit GroupStep(const Group& group)
      : pass_(group.passes[thread() / kLanes]),
        line_(group.first_line[thread() / kLanes]),
        busy_(thread() / kLanes < group.count) {}

  /// For the `count` rows from `first` on, hands keep(line, i, factor) what becomes of each
  /// product(line, i), which is the score of row first + i without the intercept.
  template <class Product, class Keep>
  __device__ void apply(Index rows, Index first, int count, const Product& product,
                        const Keep& keep) {
    if (!busy_) return;
#pragma unroll 1
    for (int i = thread() % kLanes; i < count; i += kLanes) {
      pass_.scores == 1 ? apply_to<1>(rows, first, i, product, keep)
                        : apply_to<2>(rows, first, i, product, keep);
    }
  }

  /// Writes each line's kTotals sums over the block at out + line * step, which starts as 0. The
  /// whole block must call.
  __device__ void finish(double* out, Index step) const {
    const bool writes = busy_ && thread() % kLanes == 0;
    for (int k = 0; k < kMaxScores; ++k) {
      const double sum = group_sum(intercepts_[k], kLanes);
      if (writes && k < pass_.scores) out[(line_ + k) * step] = sum;
    }
    for (int k = 0; k < kParts; ++k) {
      const double sum = group_sum(parts_[k], kLanes);
      if (writes) out[line_ * step + 1 + k] = sum;
    }
  }

 private:
  template <int Scores, class Product, class Keep>
  __device__ void apply_to(Index rows, Index first, int i, const Product& product,
                           const Keep& keep) {
    RowStep<Scores> step;
    step.fetch(pass_, rows, first + i);
    double z[Scores];
    for (int k = 0; k < Scores; ++k) z[k] = product(line_ + k, i) + pass_.intercepts[k];
    step.apply(pass_, rows, first + i, z, parts_);
    for (int k = 0; k < Scores; ++k) {
      keep(line_ + k, i, z[k]);
      intercepts_[k] += z[k];
    }
  }

  const Pass& pass_;
  int line_;
  bool busy_;
  double intercepts_[kMaxScores] = {}, parts_[kParts] = {};
};

/// Adds one value to its column's kMoments sums.
template <class T>
__device__ __forceinline__ void observe(T value, double centre, double weight, double* sums) {
  if (value != value) {
    sums[2] += weight + DBL_MIN;
    return;
  }
  const double x = value - centre, weighted = weight * x;
  sums[0] += weighted;
  sums[1] += weighted * x;
  if (value != 0 && value != 1) sums[3] += weight;
}

}  // namespace pufast::gpu
