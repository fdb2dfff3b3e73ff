// What all kernels share: launching, and sums whose order does not depend on scheduling.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "context.hpp"

namespace pufast::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

/// Throws std::runtime_error on a failure, worded as CuPy words its own.
void check(cudaError_t status);

/// `size` doubles of scratch memory, set to 0.
double* zeroed(const Context& ctx, Index size);

/// out[j] = the sum over i of partials[i][j], for a contiguous matrix.
void sum_partials(const Context& ctx, const double* partials, Index rows, Index cols, double* out);

__host__ __device__ constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// The size of a piece that may hold `most` of the `left` items.
__host__ __device__ constexpr int at_most(int most, Index left) {
  return left < most ? static_cast<int>(left) : most;
}

/// The least power of two that reaches `size`, but no more than `most`.
constexpr int power_of_two(Index size, int most) {
  int power = 1;
  while (power < size && power < most) power *= 2;
  return power;
}

/// What each block of a launch is given.
struct Block {
  Block(int count, std::size_t bytes = 0, bool all_at_once = false)
      : threads(count), shared_bytes(bytes), cooperative(all_at_once) {}

  int threads;
  std::size_t shared_bytes;  ///< at shared_memory(), beside the kernel's fixed arrays
  bool cooperative;          ///< the blocks may wait for each other
};

/// How many blocks of this kernel the device runs at once.
template <class Kernel>
Index resident_blocks(const Context& ctx, Kernel kernel, const Block& block) {
  int processors = 0, each = 0;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, ctx.device));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, block.threads,
                                                      block.shared_bytes));
  return Index{processors} * std::max(each, 1);
}

/// The grid for a kernel that strides over `tasks` blocks' worth of work: one wave, never empty.
template <class Kernel>
Index grid_for(const Context& ctx, Kernel kernel, const Block& block, Index tasks) {
  return std::clamp<Index>(tasks, 1, resident_blocks(ctx, kernel, block));
}

template <class... Parameters, class... Arguments>
void launch(const Context& ctx, void (*kernel)(Parameters...), Index blocks, const Block& block,
            const Arguments&... arguments) {
  cudaLaunchAttribute together = {};
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(static_cast<unsigned>(block.threads));
  config.dynamicSmemBytes = block.shared_bytes;
  config.stream = static_cast<cudaStream_t>(ctx.stream);
  config.attrs = &together;
  config.numAttrs = block.cooperative;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

#ifdef __CUDACC__
__device__ __forceinline__ void* shared_memory() {
  extern __shared__ double2 requested[];
  return requested;
}
#endif

__device__ __forceinline__ int thread() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ Index grid_thread() {
  return Index{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ Index grid_threads() { return Index{gridDim.x} * blockDim.x; }

/// An entry of a Dense or of Lines. The type is the same for every thread, so the branch is cheap,
/// and it spares building a kernel for each.
template <class Real = double, class Table>
__device__ __forceinline__ Real value_at(const Table& table, Index entry) {
  if (table.single) return __ldg(static_cast<const float*>(table.values) + entry);
  return static_cast<Real>(__ldg(static_cast<const double*>(table.values) + entry));
}

/// The sum over each aligned group of `lanes` lanes, a power of two. The whole warp must call.
template <class T>
__device__ __forceinline__ T group_sum(T value, int lanes = kWarp) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

/// The sum over the block, the same in every thread. The whole block must call.
__device__ __forceinline__ double block_sum(double value) {
  __shared__ double of_warp[kWarp];
  value = group_sum(value);
  if (thread() % kWarp == 0) of_warp[thread() / kWarp] = value;
  __syncthreads();
  double sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) sum += of_warp[warp];
  __syncthreads();
  return sum;
}

}  // namespace pufast::gpu
