// Where kernels run. Every pointer that a function in cuda/ takes is to device memory, and every
// such function only queues work on the context's stream: none of them waits.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace pufast::gpu {

using Index = std::int64_t;

struct Context {
  int device = 0;
  void* stream = nullptr;  ///< a cudaStream_t
  /// Uninitialised doubles for work queued on the stream during this call.
  std::function<double*(Index)> scratch;
};

/// Makes `device` this thread's current one.
void activate(int device);

/// Why the kernels cannot run on `device`, or nothing if they can.
std::string obstacle(int device);

/// The CUDA release that this was compiled with, as 1000 major + 10 minor.
int toolkit_version();

/// Calls body with a float or a double.
template <class Body>
void with_real(bool single, Body&& body) {
  single ? body(float{}) : body(double{});
}

}  // namespace pufast::gpu
