// Minibatch steps on the non-negative PU risk. python/pufast/_solvers/minibatch.py has the method.
#pragma once

#include "passes.hpp"

namespace pufast::gpu {

/// One step for each `batch` rows of a matrix, in turn. theta multiplies (row - offset) * scale.
struct AdamSteps {
  Index batch = 0;
  Index taken = 0;  ///< the steps before these
  Objective unbiased;
  double negative_mix[kParts] = {};  ///< of N, with the same loss
  double beta = 0, discount = 0;
  double rate = 0;
  double forgetting = 0;                             ///< of the running mean of N
  const double *label = nullptr, *weight = nullptr;  ///< for one batch, and for every row
  const double *scale = nullptr, *offset = nullptr;
  const double* penalty = nullptr;  ///< cols + 1
  double* moments = nullptr;   ///< 3 x (cols + 1): theta, the gradient's mean, and its square's
  double* negative = nullptr;  ///< the running mean of N
};

void take_steps(const Context& ctx, const Dense& x, const double* centre, const AdamSteps& steps);

/// Within each column, the rows must rise.
void take_steps(const Context& ctx, const Lines& rows, const Columns& columns,
                const AdamSteps& steps);

}  // namespace pufast::gpu
