// What a pass does with one row's scores or one value, whatever the matrix's layout.
//
// A step replaces the scores z by the row's factors in the gradient, and may add to `parts`.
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

struct ScoreStep {
  static constexpr int kScores = 1;
  static constexpr bool kSums = false, kAllowsSingle = false;

  __device__ static void apply(const Pass& pass, Index, Index row, double* z, double*) {
    pass.out[row] = z[0];
  }
};

template <class Row>
struct ObjectiveStep {
  static constexpr int kScores = Row::kScores;
  static constexpr bool kSums = true, kAllowsSingle = true;

  __device__ static void apply(const Pass& pass, Index rows, Index row, double* z, double* parts) {
    const double weight = pass.weight ? pass.weight[row] : 1.0;
    const auto terms = Row::template at<DeviceMath>(pass.objective, z, pass.label[row]);
    for (int k = 0; k < kParts; ++k) parts[k] += weight * terms.parts[k];
    for (int k = 0; k < kScores; ++k) z[k] = weight * terms.gradient[k];
    if (!pass.curvature) return;
    for (int k = 0; k < curvatures_for(kScores); ++k) {
      pass.curvature[k * rows + row] = weight * terms.curvature[k];
    }
  }
};

template <int Scores>
struct HessianStep {
  static constexpr int kScores = Scores;
  static constexpr bool kSums = true, kAllowsSingle = false;

  __device__ static void apply(const Pass& pass, Index rows, Index row, double* z, double*) {
    const double* const h = pass.curvature + row;
    if constexpr (Scores == 1) {
      z[0] *= h[0];
    } else {
      const double first = z[0], second = z[1];
      z[0] = h[0] * first + h[rows] * second;
      z[1] = h[rows] * first + h[2 * rows] * second;
    }
  }
};

/// Calls body with an instance of the pass's step.
template <class Body>
void with_step(const Pass& pass, Body&& body) {
  if (pass.step == Pass::Step::score) {
    body(ScoreStep{});
  } else if (pass.step == Pass::Step::hessian) {
    pass.scores == 1 ? body(HessianStep<1>{}) : body(HessianStep<2>{});
  } else {
    with_objective(pass.objective.kind, [&](auto row) { body(ObjectiveStep<decltype(row)>{}); });
  }
}

/// Adds one value to its column's kMoments sums.
__device__ __forceinline__ void observe(double value, double centre, double weight, double* sums) {
  if (value != value) {
    sums[2] += weight + DBL_MIN;
    return;
  }
  const double x = value - centre;
  sums[0] += weight * x;
  sums[1] += weight * x * x;
  if (value != 0 && value != 1) sums[3] += weight;
}

}  // namespace pufast::gpu
