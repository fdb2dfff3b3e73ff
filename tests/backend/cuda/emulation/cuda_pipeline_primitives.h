// Stands in for CUDA's asynchronous copies. One spoils its target at once and arrives only when its
// thread waits, so that reading too early and overwriting too early both show.
#pragma once

#include <vector>

#include "cuda_runtime.h"

namespace emulation {

struct Copy {
  void* to;
  const void* from;
  std::size_t size;
};

inline std::vector<Copy> copies_of[1024];

}  // namespace emulation

inline void __pipeline_memcpy_async(void* to, const void* from, std::size_t size) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % size) {
    __builtin_trap();
  }
  std::memset(to, 0xff, size);
  emulation::copies_of[threadIdx.x].push_back({to, from, size});
}

inline void __pipeline_commit() {}

inline void __pipeline_wait_prior(std::size_t) {
  auto& copies = emulation::copies_of[threadIdx.x];
  for (const emulation::Copy& copy : copies) std::memcpy(copy.to, copy.from, copy.size);
  copies.clear();
}
