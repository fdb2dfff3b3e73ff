// For kernels that iterate without the host: all their blocks run at once, and wait for each other.
#pragma once

#include <cooperative_groups.h>

#include "device.cuh"

namespace pufast::gpu {

class Grid {
 public:
  static constexpr int kMostSums = 3;

  /// Runs `kernel(grid, arguments...)` on at most `tasks` blocks.
  template <class Kernel, class... Arguments>
  static void run(const Context& ctx, Kernel kernel, Index tasks, int threads,
                  const Arguments&... arguments) {
    const Index blocks = grid_for(ctx, kernel, threads, tasks);
    const Grid grid(ctx.scratch(2 * kMostSums * blocks));
    launch(ctx, kernel, blocks, Block{threads, 0, true}, grid, arguments...);
  }

  /// Replaces each value by its sum over the grid, the same in every thread. The whole grid must
  /// call, and afterwards sees what any thread wrote before.
  template <int Count>
  __device__ void sum(double (&values)[Count]) {
    static_assert(Count <= kMostSums);
    for (int k = 0; k < Count; ++k) values[k] = block_sum(values[k]);
    if (gridDim.x == 1) return;
    // Two sets in turn, since a quick block writes its next sums while a slow one reads these.
    second_ = !second_;
    double* const partials = partials_ + second_ * kMostSums * gridDim.x;
    for (int k = 0; k < Count && thread() == 0; ++k) partials[blockIdx.x * Count + k] = values[k];
    cooperative_groups::this_grid().sync();
    for (int k = 0; k < Count; ++k) values[k] = 0;
    for (unsigned block = threadIdx.x % kWarp; block < gridDim.x; block += kWarp) {
      for (int k = 0; k < Count; ++k) values[k] += partials[block * Count + k];
    }
    for (int k = 0; k < Count; ++k) values[k] = group_sum(values[k]);
  }

 private:
  explicit Grid(double* partials) : partials_(partials) {}

  double* partials_;
  bool second_ = false;
};

}  // namespace pufast::gpu
