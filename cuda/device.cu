#include <stdexcept>

#include "device.cuh"

namespace pufast::gpu {
namespace {

constexpr int kSlices = 16, kSumThreads = kSlices * kWarp;

/// A lane takes a column, and a warp every kSlices-th row.
__global__ void __launch_bounds__(kSumThreads)
    sum_partials_kernel(const double* __restrict__ partials, Index rows, Index cols, double* out) {
  __shared__ double slices[kSlices][kWarp];
  const int lane = thread() % kWarp, slice = thread() / kWarp;
  const Index col = Index{blockIdx.x} * kWarp + lane;
  double sum = 0;
  if (col < cols) {
#pragma unroll 8
    for (Index i = slice; i < rows; i += kSlices) sum += partials[i * cols + col];
  }
  slices[slice][lane] = sum;
  __syncthreads();
  if (slice == 0 && col < cols) {
    for (int other = 1; other < kSlices; ++other) sum += slices[other][lane];
    out[col] = sum;
  }
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next call would report it again
  throw std::runtime_error(std::string(cudaGetErrorName(status)) + ": " +
                           cudaGetErrorString(status));
}

void activate(int device) { check(cudaSetDevice(device)); }

std::string obstacle(int device) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, sum_partials_kernel);
  if (status == cudaSuccess) return {};
  if (status == cudaErrorMemoryAllocation) check(status);
  cudaGetLastError();
  return cudaGetErrorString(status);
}

int toolkit_version() { return CUDART_VERSION; }

double* zeroed(const Context& ctx, Index size) {
  double* const memory = ctx.scratch(size);
  check(cudaMemsetAsync(memory, 0, static_cast<std::size_t>(size) * sizeof(double),
                        static_cast<cudaStream_t>(ctx.stream)));
  return memory;
}

void sum_partials(const Context& ctx, const double* partials, Index rows, Index cols, double* out) {
  if (cols == 0) return;
  launch(ctx, sum_partials_kernel, ceil_div(cols, kWarp), kSumThreads, partials, rows, cols, out);
}

}  // namespace pufast::gpu
