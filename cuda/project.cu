// The projection of the KMM solvers. One kernel runs the whole search for the shift, so that the
// host neither launches nor waits between its steps.
#include "grid.cuh"
#include "kernels.hpp"

namespace pufast::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kNewtonSteps = 40, kMostSteps = 400;
constexpr double kTolerance = 1e-14;

__device__ __forceinline__ double clip(double value, double upper) {
  return value < 0 ? 0.0 : (value > upper ? upper : value);
}

/// The weighted sum at one shift. It is piecewise linear, and never falls as the shift rises.
struct Probe {
  double sum;
  double slope;
  double steepest;  ///< a bound on the slope from here on, in the direction of the search
};

__device__ __forceinline__ Probe probe(Grid& grid, const Projection& p, double shift,
                                       double direction) {
  double sum = 0, slope = 0, steepest = 0;
#pragma unroll 4
  for (Index i = grid_thread(); i < p.size; i += grid_threads()) {
    const double value = p.values[i] + shift * p.step[i], rate = p.weight[i] * p.step[i];
    sum += p.weight[i] * clip(value, p.upper);
    if (value > 0 && value < p.upper) slope += rate;
    if (direction > 0 ? value < p.upper : value > 0) steepest += rate;
  }
  double sums[] = {sum, slope, steepest};
  grid.sum(sums);
  return {sums[0], sums[1], sums[2]};
}

/// Newton's method inside a bracket. Every thread has the same sums, and so takes the same path.
__device__ __forceinline__ double find_shift(Grid& grid, const Projection& p) {
  const double start = probe(grid, p, 0, 1).sum;
  if (!(start < p.low || start > p.high)) return 0;
  const double direction = start < p.low ? 1 : -1, target = start < p.low ? p.low : p.high;
  const double tolerance = kTolerance * target;
  double falls_short = 0, suffices = INFINITY, distance = 0;
  for (int count = 0; count < kMostSteps; ++count) {
    const Probe at = probe(grid, p, direction * distance, direction);
    const double gap = direction * (target - at.sum);
    // On a flat stretch a nearer shift may do as well, so the search goes on.
    if (::fabs(gap) <= tolerance && at.slope > 0) return direction * distance;
    (gap > tolerance && at.steepest > 0 ? falls_short : suffices) = distance;
    double next = at.slope > 0 && count < kNewtonSteps ? distance + gap / at.slope : falls_short;
    if (!(falls_short < next && next < suffices)) {
      next = suffices < INFINITY ? (falls_short + suffices) / 2 : 2 * distance + gap / at.steepest;
    }
    if (!(falls_short < next && next < suffices)) break;
    distance = next;
  }
  return direction * (suffices < INFINITY ? suffices : falls_short);
}

__global__ void __launch_bounds__(kThreads, 1) project_kernel(Grid grid, const Projection p) {
  const double shift = find_shift(grid, p);
  for (Index i = grid_thread(); i < p.size; i += grid_threads()) {
    p.out[i] = clip(p.values[i] + shift * p.step[i], p.upper);
  }
  if (grid_thread() == 0) *p.shift = shift;
}

}  // namespace

void project(const Context& ctx, const Projection& projection) {
  Grid::run(ctx, project_kernel, ceil_div(projection.size, 2 * kThreads), kThreads, projection);
}

}  // namespace pufast::gpu
