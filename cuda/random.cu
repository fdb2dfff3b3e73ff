// PCG64's state follows an affine map, whose powers let each thread jump to its own numbers.
#include "device.cuh"
#include "random.hpp"

namespace pufast::gpu {
namespace {

constexpr int kThreads = 256;

using Wide = unsigned __int128;

__device__ __forceinline__ Wide join(std::uint64_t high, std::uint64_t low) {
  return Wide{high} << 64 | low;
}

struct Affine {
  Wide factor, term;

  __device__ Wide operator()(Wide state) const { return factor * state + term; }

  __device__ Affine repeated(Index times) const {
    Affine result{1, 0};
    for (Affine power = *this; times > 0; times /= 2) {
      if (times % 2) result = {power.factor * result.factor, power(result.term)};
      power = {power.factor * power.factor, power(power.term)};
    }
    return result;
  }
};

__global__ void __launch_bounds__(kThreads)
    uniform_kernel(const Pcg64 generator, Index size, double* out) {
  const Affine step{join(0x2360ed051fc65da4, 0x4385df649fccf645),
                    join(generator.increment[0], generator.increment[1])};
  const Affine leap = step.repeated(grid_threads());
  Wide state = step.repeated(grid_thread() + 1)(join(generator.state[0], generator.state[1]));
  for (Index i = grid_thread(); i < size; i += grid_threads(), state = leap(state)) {
    const auto folded = static_cast<std::uint64_t>(state >> 64 ^ state);
    const auto turn = static_cast<unsigned>(state >> 122);
    out[i] = static_cast<double>((folded >> turn | folded << (-turn & 63)) >> 11) * 0x1p-53;
  }
}

}  // namespace

void uniform(const Context& ctx, const Pcg64& generator, Index size, double* out) {
  const Index blocks = grid_for(ctx, uniform_kernel, kThreads, ceil_div(size, 16 * kThreads));
  launch(ctx, uniform_kernel, blocks, kThreads, generator, size, out);
}

}  // namespace pufast::gpu
