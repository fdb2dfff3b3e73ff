// Borrowed views of the data that the kernels read.
#pragma once

#include "context.hpp"

namespace pufast::gpu {

/// Steps count elements, and may have any size or sign.
struct Dense {
  const void* values = nullptr;
  bool single = false;  ///< values are float, not double
  Index rows = 0, cols = 0, row_step = 0, col_step = 0;
};

/// Lines of a sparse matrix: its rows, or pieces of its columns. No line repeats an index.
struct Lines {
  const void* values = nullptr;
  bool single = false;
  const std::int32_t* indices = nullptr;
  const Index* starts = nullptr;  ///< count + 1
  Index count = 0, stored = 0;
};

}  // namespace pufast::gpu
