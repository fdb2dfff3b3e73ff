// Passes over a dense matrix. A block copies a tile of rows to shared memory, reading along
// whichever axis is contiguous, and takes both the scores and the gradient from that copy.
#include <cstdlib>

#include "steps.cuh"

namespace pufast::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kLeastRows = 8;  // of a tile: a column of floats then fills a 32-byte sector
constexpr int kInFlight = 16;  // loads that a thread issues before it waits for the first
constexpr Index kMostPartials = Index{1} << 24;

template <class T>
constexpr int kTileSize = 20480 / sizeof(T);

/// The shape of a tile, and the two ways in which a block's threads share it.
///
/// By rows, thread t has row t % rows and every (kThreads / rows)-th column. By columns, it has
/// every span-th column from t % span, and every (kThreads / span)-th row.
struct Tiling {
  int rows, cols, pitch, span;
  bool row_major;
};

template <class T>
Tiling tiling_for(const Dense& x) {
  const bool row_major = std::abs(x.col_step) <= std::abs(x.row_step);
  for (int rows = kThreads;; rows /= 2) {
    // With a pitch that is an odd multiple of this, a warp that works by rows meets no bank twice.
    const int unit = std::max(1, kWarp / rows);
    const int units = kTileSize<T> / rows / unit, room = (units - 1 + units % 2) * unit;
    if (x.cols > room && rows > kLeastRows) continue;
    const int cols = at_most(room, x.cols);
    const int pitch = static_cast<int>(ceil_div(cols, unit) | 1) * unit;
    return {rows, cols, pitch, power_of_two(cols, kThreads), row_major};
  }
}

/// Copies `rows` rows and `cols` columns, from (row, col) on. Neighbouring threads read neighbours.
template <class T>
__device__ __forceinline__ void load_tile(const Dense& x, const Tiling& tiling, Index row, int rows,
                                          Index col, int cols, T* tile) {
  const T* const corner = static_cast<const T*>(x.values) + row * x.row_step + col * x.col_step;
  const bool across = tiling.row_major;
  const int span = across ? tiling.span : tiling.rows, groups = kThreads / span;
  const int length = across ? cols : rows, lines = across ? rows : cols;
  const Index from_item = across ? x.col_step : x.row_step;
  const Index from_line = across ? x.row_step : x.col_step;
  const int to_item = across ? 1 : tiling.pitch, to_line = across ? tiling.pitch : 1;
  for (int item = thread() % span; item < length; item += span) {
    for (int first = thread() / span; first < lines; first += kInFlight * groups) {
      T held[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int line = first + k * groups;
        held[k] = line < lines ? __ldg(corner + item * from_item + line * from_line) : T{};
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int line = first + k * groups;
        if (line < lines) tile[item * to_item + line * to_line] = held[k];
      }
    }
  }
}

/// Where the group of threads that this one is in, by columns, keeps its `size` running sums.
__device__ __forceinline__ double* own_partials(const Tiling& tiling, double* partials,
                                                Index size) {
  return partials + (Index{blockIdx.x} * (kThreads / tiling.span) + thread() / tiling.span) * size;
}

/// The second launch bound leaves each thread enough registers not to spill.
template <class T, class Real, class Step>
__global__ void __launch_bounds__(kThreads, Step::kScores == 1 ? 5 : 4)
    dense_pass_kernel(const Dense x, const Tiling tiling, const Pass pass, double* partials) {
  constexpr int kScores = Step::kScores;
  __shared__ T tile[kTileSize<T>];
  __shared__ Real pieces[kScores][kThreads];   // of each row's scores
  __shared__ Real factors[kScores][kThreads];  // of each row in the gradient
  const Real* const slopes = static_cast<const Real*>(pass.slopes);
  const Real* const centre = static_cast<const Real*>(pass.centre);
  const int t = thread(), own_row = t % tiling.rows;
  const Index last_col = (x.cols - 1) / tiling.cols * tiling.cols;
  double* const sums =
      Step::kSums ? own_partials(tiling, partials, kScores * (x.cols + 1) + kParts) : nullptr;
  double parts[kParts] = {}, intercepts[kScores] = {};

  for (Index row = Index{blockIdx.x} * tiling.rows; row < x.rows;
       row += Index{gridDim.x} * tiling.rows) {
    const int rows = at_most(tiling.rows, x.rows - row);
    Real score[kScores] = {};
    for (Index col = 0; col < x.cols; col += tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col);
      __syncthreads();  // the last tile has been used
      load_tile(x, tiling, row, rows, col, cols, tile);
      __syncthreads();  // this one is whole
      if (own_row >= rows) continue;
      for (int j = t / tiling.rows; j < cols; j += kThreads / tiling.rows) {
        const Real value = tile[own_row * tiling.pitch + j] - __ldg(centre + col + j);
        for (int k = 0; k < kScores; ++k) score[k] += value * __ldg(slopes + k * x.cols + col + j);
      }
    }
    for (int k = 0; k < kScores; ++k) {
      for (int distance = tiling.rows; distance < kWarp; distance *= 2) {
        score[k] += __shfl_xor_sync(kAllLanes, score[k], distance);
      }
      pieces[k][t] = score[k];
    }
    __syncthreads();  // every piece of every score is there

    if (t < rows) {
      double z[kScores];
      const int apart = tiling.rows < kWarp ? kWarp : tiling.rows;
      for (int k = 0; k < kScores; ++k) {
        z[k] = 0;
        for (int piece = t; piece < kThreads; piece += apart) z[k] += pieces[k][piece];
        z[k] += pass.intercepts[k];
      }
      Step::apply(pass, x.rows, row + t, z, parts);
      for (int k = 0; k < kScores; ++k) {
        factors[k][t] = static_cast<Real>(z[k]);
        intercepts[k] += z[k];
      }
    }
    if constexpr (Step::kSums) {
      // Backwards, since the last columns are still in the tile.
      for (Index col = last_col; col >= 0; col -= tiling.cols) {
        const int cols = at_most(tiling.cols, x.cols - col);
        if (col != last_col) {
          __syncthreads();  // the later columns have been used
          load_tile(x, tiling, row, rows, col, cols, tile);
        }
        __syncthreads();  // the factors and the tile are whole
        for (int j = t % tiling.span; j < cols; j += tiling.span) {
          const Real shift = __ldg(centre + col + j);
          Real sum[kScores] = {};
          for (int i = t / tiling.span; i < rows; i += kThreads / tiling.span) {
            const Real value = tile[i * tiling.pitch + j] - shift;
            for (int k = 0; k < kScores; ++k) sum[k] += value * factors[k][i];
          }
          for (int k = 0; k < kScores; ++k) sums[k * (x.cols + 1) + col + j] += sum[k];
        }
      }
    }
  }

  if constexpr (Step::kSums) {
    for (int k = 0; k < kScores; ++k) {
      const double sum = block_sum(intercepts[k]);
      if (t == 0) sums[k * (x.cols + 1) + x.cols] = sum;
    }
    for (int k = 0; k < kParts; ++k) {
      const double sum = block_sum(parts[k]);
      if (t == 0) sums[kScores * (x.cols + 1) + k] = sum;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    dense_moments_kernel(const Dense x, const Tiling tiling, const double* centre,
                         const double* weight, double* partials) {
  __shared__ T tile[kTileSize<T>];
  double* const sums = own_partials(tiling, partials, kMoments * x.cols);
  for (Index row = Index{blockIdx.x} * tiling.rows; row < x.rows;
       row += Index{gridDim.x} * tiling.rows) {
    const int rows = at_most(tiling.rows, x.rows - row);
    for (Index col = 0; col < x.cols; col += tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col);
      load_tile(x, tiling, row, rows, col, cols, tile);
      __syncthreads();
      for (int j = thread() % tiling.span; j < cols; j += tiling.span) {
        double own[kMoments] = {};
        for (int i = thread() / tiling.span; i < rows; i += kThreads / tiling.span) {
          observe(tile[i * tiling.pitch + j], centre[col + j], weight ? weight[row + i] : 1.0, own);
        }
        for (int k = 0; k < kMoments; ++k) sums[k * x.cols + col + j] += own[k];
      }
      __syncthreads();
    }
  }
}

/// Runs a kernel whose groups of threads each keep `size` sums, and adds those up into `out`.
template <class T, class Kernel, class... Arguments>
void sum_over_tiles(const Context& ctx, Kernel kernel, const Dense& x, Index size, double* out,
                    const Arguments&... arguments) {
  const Tiling tiling = tiling_for<T>(x);
  const Index groups = kThreads / tiling.span;
  const Index tasks = std::min(ceil_div(x.rows, tiling.rows), kMostPartials / (groups * size));
  const Index blocks = grid_for(ctx, kernel, kThreads, tasks);
  double* const partials = zeroed(ctx, blocks * groups * size);
  launch(ctx, kernel, blocks, kThreads, x, tiling, arguments..., partials);
  // Over blocks and then over groups, or a narrow matrix would leave one long sum to a few threads.
  double* const by_group = groups == 1 ? out : ctx.scratch(groups * size);
  sum_partials(ctx, partials, blocks, groups * size, by_group);
  if (groups > 1) sum_partials(ctx, by_group, groups, size, out);
}

template <class T, class Real, class Step>
void run_step(const Context& ctx, const Dense& x, const Pass& pass) {
  const auto kernel = dense_pass_kernel<T, Real, Step>;
  if constexpr (Step::kSums) {
    sum_over_tiles<T>(ctx, kernel, x, Step::kScores * (x.cols + 1) + kParts, pass.out, pass);
  } else {
    const Tiling tiling = tiling_for<T>(x);
    const Index blocks = grid_for(ctx, kernel, kThreads, ceil_div(x.rows, tiling.rows));
    launch(ctx, kernel, blocks, kThreads, x, tiling, pass, static_cast<double*>(nullptr));
  }
}

}  // namespace

void run_pass(const Context& ctx, const Dense& x, const Pass& pass) {
  with_step(pass, [&](auto step) {
    using Step = decltype(step);
    if constexpr (Step::kAllowsSingle) {
      if (pass.single) return run_step<float, float, Step>(ctx, x, pass);
    }
    x.single ? run_step<float, double, Step>(ctx, x, pass)
             : run_step<double, double, Step>(ctx, x, pass);
  });
}

void column_moments(const Context& ctx, const Dense& x, const double* centre, const double* weight,
                    double* out) {
  with_real(x.single, [&](auto zero) {
    using T = decltype(zero);
    sum_over_tiles<T>(ctx, dense_moments_kernel<T>, x, kMoments * x.cols, out, centre, weight);
  });
}

}  // namespace pufast::gpu
