// What kernel methods need on the GPU. Sums repeat bit for bit on one device.
#pragma once

#include "tables.hpp"

namespace pufast::gpu {

/// Dense rows, or sparse ones whose indices rise.
struct Rows {
  Index count = 0;
  bool sparse = false;
  Dense dense;
  Lines lines;
};

/// Every row of x with every row of y. Their distance is the sum of ((x - y) factor)^2.
///
/// The difference is taken first, so equal rows are at exactly 0 wherever they lie.
struct Pairs {
  Rows x, y;
  Index cols = 0;
  const double* factor = nullptr;  ///< one a column
  bool single = false;             ///< compute in floats; for tables of floats only
};

/// out[i][j] = the distance, or exp(-distance) if `exponentiate`, as floats or doubles.
void store_pairs(const Context& ctx, const Pairs& pairs, bool exponentiate, bool single_out,
                 void* out);

/// out[i] = the sum over j of weights[j] exp(-distance), in O(n + m) extra memory.
void rbf_matvec(const Context& ctx, const Pairs& pairs, const double* weights, double* out);

/// out = clip(values + shift step, 0, upper), for the shift nearest to 0 that puts the weighted sum
/// of out in [low, high]. Steps are positive and weights are not negative.
struct Projection {
  Index size = 0;
  const double *values = nullptr, *step = nullptr, *weight = nullptr;
  double upper = 0, low = 0, high = 0;
  double *out = nullptr, *shift = nullptr;
};

void project(const Context& ctx, const Projection& projection);

}  // namespace pufast::gpu
