// The projection on the feasible set of kernel mean matching.
#pragma once

#include "parallel.hpp"

namespace pufast {

struct Projection {
  Index size = 0;
  const double *values = nullptr, *step = nullptr, *weight = nullptr;
  double upper = 0, low = 0, high = 0;
};

/// out = clip(values + shift step, 0, upper). Returns the shift: the nearest to 0 that puts the
/// weighted sum of out in [low, high]. Takes a few passes, and never more than a fixed number.
double project(const Projection& problem, double* out);

}  // namespace pufast
