// Random numbers made on the GPU.
#pragma once

#include "context.hpp"

namespace pufast::gpu {

/// NumPy's PCG64 generator. Each of its two 128-bit numbers has its high half first.
struct Pcg64 {
  std::uint64_t state[2], increment[2];
};

/// The very doubles that NumPy's `random(size)` draws next from this generator.
void uniform(const Context& ctx, const Pcg64& generator, Index size, double* out);

}  // namespace pufast::gpu
