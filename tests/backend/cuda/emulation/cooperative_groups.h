// Stands in for the one part of CUDA's cooperative groups that the kernels use.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct grid_group {
  void sync(int line = __builtin_LINE()) const { emulation::wait_for_grid(line); }
};

inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
