// Stands in for CUDA's own header, so that the kernels' source runs on the CPU. For tests only.
//
// Blocks run one after another. Each thread is a fiber that runs alone until it meets a barrier or
// a warp operation, and each warp runs alone until it meets a block barrier: the most lopsided
// schedule that CUDA allows. The order reverses from block to block, so that a missing barrier
// gives a wrong answer whichever side of it should have gone first. In a cooperative launch each
// block likewise runs alone until it waits for the grid.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

#define CUDART_VERSION 0
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One copy serves every block, and AddressSanitizer guards its ends as it does any global's.
#define __shared__ static

struct dim3 {
  explicit dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation, cudaErrorLaunchFailure };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
using cudaStream_t = struct CUstream_st*;
struct cudaFuncAttributes {};
enum cudaLaunchAttributeID { cudaLaunchAttributeCooperative };
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int cooperative;
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace emulation {

/// So few that a small table already makes each of them stride over several tiles.
constexpr unsigned kResidentBlocks = 3;

/// Exactly as long as the launch asked for, and all NaN when a block starts.
extern void* requested_memory;

/// Fails if the threads of a block wait for different things, or some leave while others wait.
cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);
void wait_for_block(int line);
void wait_for_grid(int line);
/// Waits for the warp, and returns the 32 values that its lanes gave.
const std::uint64_t* exchange(unsigned mask, std::uint64_t value, int line);
void note_stream(cudaStream_t stream);

template <class T>
T from_lane(unsigned mask, T value, unsigned lane, int line) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, exchange(mask, bits, line) + lane % 32, sizeof value);
  return value;
}

}  // namespace emulation

inline void* shared_memory() { return emulation::requested_memory; }

inline void __syncthreads(int line = __builtin_LINE()) { emulation::wait_for_block(line); }
inline void __syncwarp(int line = __builtin_LINE()) { emulation::exchange(~0u, 0, line); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int line = __builtin_LINE()) {
  return emulation::from_lane(mask, value, static_cast<unsigned>(lane), line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  return emulation::from_lane(mask, value, threadIdx.x ^ static_cast<unsigned>(distance), line);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  const std::uint64_t* const votes = emulation::exchange(mask, vote, line);
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= static_cast<unsigned>(votes[lane]) << lane;
  return result;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const std::tuple<Parameters...> copies(arguments...);
  return emulation::run_grid(*config, [&] { std::apply(kernel, copies); });
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t size, cudaStream_t stream) {
  emulation::note_stream(stream);
  std::memset(to, byte, size);
  return cudaSuccess;
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = emulation::kResidentBlocks;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, std::size_t) {
  *blocks = 1;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel) {
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device);
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorName(cudaError_t) { return "cudaErrorLaunchFailure"; }
const char* cudaGetErrorString(cudaError_t status);
