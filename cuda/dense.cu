// Passes over a dense matrix. A block takes both the scores and the gradient from one tile.
#include "steps.cuh"
#include "tile.cuh"

namespace pufast::gpu {
namespace {

constexpr Index kMostPartials = Index{1} << 24;

/// The centre and the slopes of a tile's columns, beside it in shared memory.
template <class T, class Real, int Scores>
struct Coefficients {
  static constexpr int kBytesAColumn = (1 + Scores) * sizeof(Real);
  Pack<Real, T> centre, slopes[Scores];

  __device__ static void fetch(const Pass& pass, Index width, Index col, int cols,
                               Coefficients* to) {
    for (int j = thread(); j < ceil_div(cols, kPack<T>) * kPack<T>; j += kTileThreads) {
      const auto read = [&](const void* line, Index first) {
        return j < cols ? static_cast<const Real*>(line)[first + j] : Real{};
      };
      Coefficients& own = to[j / kPack<T>];
      own.centre.at[j % kPack<T>] = read(pass.centre, col);
      for (int k = 0; k < Scores; ++k) {
        own.slopes[k].at[j % kPack<T>] = read(pass.slopes, k * width + col);
      }
    }
  }
};

/// The second launch bound leaves each thread enough registers not to spill.
template <class T, class Real, int Scores>
__global__ void __launch_bounds__(kTileThreads, Scores == 1 ? 5 : 3)
    dense_pass_kernel(const Dense x, const Tiling tiling, const Pass pass, double* partials) {
  using Coefs = Coefficients<T, Real, Scores>;
  __shared__ Real pieces[Scores][kTileThreads];   // of each row's scores
  __shared__ Real factors[Scores][kTileThreads];  // of each row in the gradient
  const Tile<T> tile(x, tiling);
  const Place place(tiling.summing);
  Coefs* const coefs = static_cast<Coefs*>(tile.beside());
  const int t = thread(), own_row = t % tiling.rows;
  const int first_pack = t / tiling.rows, sharers = kTileThreads / tiling.rows;
  const Index last_col = (x.cols - 1) / tiling.cols * tiling.cols;
  double* const out = partials + blockIdx.x * (Scores * (x.cols + 1) + kParts);
  ColumnSums<T, Scores> gradient(out, x.cols + 1, x.cols);
  double parts[kParts] = {}, intercepts[Scores] = {};

  if (last_col == 0) Coefs::fetch(pass, x.cols, 0, tiling.cols, coefs);
  for (Index row = Index{blockIdx.x} * tiling.rows; row < x.rows;
       row += Index{gridDim.x} * tiling.rows) {
    const int rows = at_most(tiling.rows, x.rows - row);
    const auto load = [&](Index col, int cols) {
      __syncthreads();  // the last tile has been used
      tile.fetch(row, rows, col, cols);
      if (last_col != 0) Coefs::fetch(pass, x.cols, col, cols, coefs);
      tile.await();
    };
    RowStep<Scores> step;
    if (t < rows) step.fetch(pass, x.rows, row + t);

    Real score[Scores] = {};
    for (Index col = 0; col < x.cols; col += tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col);
      load(col, cols);
      if (own_row >= rows) continue;
      const Pack<T>* const own = tile.packs() + own_row * tiling.pitch;
#pragma unroll 4
      for (int p = first_pack; p * kPack<T> < cols; p += sharers) {
        const Pack<T> values = own[p];
        const Coefs with = coefs[p];
        for (int v = 0; v < kPack<T>; ++v) {
          const Real value = values.at[v] - with.centre.at[v];
          for (int k = 0; k < Scores; ++k) score[k] += value * with.slopes[k].at[v];
        }
      }
    }
    for (int k = 0; k < Scores; ++k) {
      for (int distance = tiling.rows; distance < kWarp; distance *= 2) {
        score[k] += __shfl_xor_sync(kAllLanes, score[k], distance);
      }
      pieces[k][t] = score[k];
    }
    __syncthreads();  // every piece of every score is there

    if (t < rows) {
      double z[Scores];
      const int apart = tiling.rows < kWarp ? kWarp : tiling.rows;
      for (int k = 0; k < Scores; ++k) {
        z[k] = 0;
#pragma unroll 1
        for (int piece = t; piece < kTileThreads; piece += apart) z[k] += pieces[k][piece];
        z[k] += pass.intercepts[k];
      }
      step.apply(pass, x.rows, row + t, z, parts);
      for (int k = 0; k < Scores; ++k) {
        factors[k][t] = static_cast<Real>(z[k]);
        intercepts[k] += z[k];
      }
    }
    if (pass.step == Pass::Step::score) continue;
    __syncthreads();  // the factors are whole

    // Backwards, since the last columns are still in the tile.
    for (Index col = last_col; col >= 0; col -= tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col), groups = tiling.summing.groups;
      if (col != last_col) load(col, cols);
      if (place.line >= rows) continue;
      for (int p = place.item; p * kPack<T> < cols; p += tiling.summing.span) {
        const Pack<Real, T> centre = coefs[p].centre;
        const Pack<T>* own = tile.packs() + place.line * tiling.pitch + p;
        Real sums[kPack<T>][Scores] = {};
#pragma unroll 4
        for (int i = place.line; i < rows; i += groups, own += groups * tiling.pitch) {
          const Pack<T> values = *own;
          for (int v = 0; v < kPack<T>; ++v) {
            const Real value = values.at[v] - centre.at[v];
            for (int k = 0; k < Scores; ++k) sums[v][k] += value * factors[k][i];
          }
        }
        gradient.add(col + p * kPack<T>, sums);
      }
    }
  }

  if (pass.step == Pass::Step::score) return;
  gradient.finish(tiling.summing);
  for (int k = 0; k < Scores; ++k) {
    const double sum = block_sum(intercepts[k]);
    if (t == 0) out[k * (x.cols + 1) + x.cols] = sum;
  }
  for (int k = 0; k < kParts; ++k) {
    const double sum = block_sum(parts[k]);
    if (t == 0) out[Scores * (x.cols + 1) + k] = sum;
  }
}

template <class T>
__global__ void __launch_bounds__(kTileThreads, 3)
    dense_moments_kernel(const Dense x, const Tiling tiling, const double* centre,
                         const double* weight, double* partials) {
  __shared__ double weights[kTileThreads];
  const Tile<T> tile(x, tiling);
  const Place place(tiling.summing);
  ColumnSums<T, kMoments> moments(partials + blockIdx.x * kMoments * x.cols, x.cols, x.cols);
  for (Index row = Index{blockIdx.x} * tiling.rows; row < x.rows;
       row += Index{gridDim.x} * tiling.rows) {
    const int rows = at_most(tiling.rows, x.rows - row);
    for (Index col = 0; col < x.cols; col += tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col);
      __syncthreads();  // the last tile has been used
      tile.fetch(row, rows, col, cols);
      if (thread() < rows) weights[thread()] = weight ? weight[row + thread()] : 1.0;
      tile.await();
      if (place.line >= rows) continue;
      for (int p = place.item; p * kPack<T> < cols; p += tiling.summing.span) {
        const Index first = col + p * kPack<T>;
        double centres[kPack<T>], sums[kPack<T>][kMoments] = {};
        for (int v = 0; v < kPack<T>; ++v) centres[v] = first + v < x.cols ? centre[first + v] : 0;
        for (int i = place.line; i < rows; i += tiling.summing.groups) {
          const Pack<T> values = tile.packs()[i * tiling.pitch + p];
          for (int v = 0; v < kPack<T>; ++v) observe(values.at[v], centres[v], weights[i], sums[v]);
        }
        moments.add(first, sums);
      }
    }
  }
  moments.finish(tiling.summing);
}

/// Runs a kernel whose blocks each keep `size` sums, and adds those up into `out`.
template <class Kernel, class... Arguments>
void sum_over_tiles(const Context& ctx, Kernel kernel, const Dense& x, const Tiling& tiling,
                    Index size, double* out, const Arguments&... arguments) {
  const Block block{kTileThreads, tiling.bytes};
  const Index tiles = ceil_div(x.rows, tiling.rows);
  const Index blocks = grid_for(ctx, kernel, block, std::min(tiles, kMostPartials / (size + 1)));
  double* const partials = size ? zeroed(ctx, blocks * size) : nullptr;
  launch(ctx, kernel, blocks, block, x, tiling, arguments..., partials);
  sum_partials(ctx, partials, blocks, size, out);
}

template <class T, class Real, int Scores>
void run_with(const Context& ctx, const Dense& x, const Pass& pass) {
  const Tiling tiling = tiling_for<T>(x, Coefficients<T, Real, Scores>::kBytesAColumn);
  const Index size = pass.step == Pass::Step::score ? 0 : Scores * (x.cols + 1) + kParts;
  sum_over_tiles(ctx, dense_pass_kernel<T, Real, Scores>, x, tiling, size, pass.out, pass);
}

template <class T, class Real>
void run_in(const Context& ctx, const Dense& x, const Pass& pass) {
  pass.scores == 1 ? run_with<T, Real, 1>(ctx, x, pass) : run_with<T, Real, 2>(ctx, x, pass);
}

}  // namespace

void run_pass(const Context& ctx, const Dense& x, const Pass& pass) {
  if (pass.single) return run_in<float, float>(ctx, x, pass);
  x.single ? run_in<float, double>(ctx, x, pass) : run_in<double, double>(ctx, x, pass);
}

void column_moments(const Context& ctx, const Dense& x, const double* centre, const double* weight,
                    double* out) {
  with_real(x.single, [&](auto zero) {
    using T = decltype(zero);
    sum_over_tiles(ctx, dense_moments_kernel<T>, x, tiling_for<T>(x, 0), kMoments * x.cols, out,
                   centre, weight);
  });
}

}  // namespace pufast::gpu
