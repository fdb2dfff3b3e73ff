// Passes over a dense matrix. A block takes both the scores and the gradient from one tile.
#include "steps.cuh"
#include "tile.cuh"

namespace pufast::gpu {
namespace {

constexpr Index kMostPartials = Index{1} << 24;

/// The centre and the slopes of a tile's columns, beside it in shared memory.
template <class T, class Real, int Lines>
struct Coefficients {
  static constexpr int kBytesAColumn = (1 + Lines) * sizeof(Real);
  Pack<Real, T> centre, slopes[Lines];

  __device__ static void fetch(const Pass& pass, int lines, Index width, Index col, int cols,
                               Coefficients* to) {
    for (int j = thread(); j < ceil_div(cols, kPack<T>) * kPack<T>; j += kTileThreads) {
      const auto read = [&](const void* line, Index first) {
        return j < cols ? static_cast<const Real*>(line)[first + j] : Real{};
      };
      Coefficients& own = to[j / kPack<T>];
      own.centre.at[j % kPack<T>] = read(pass.centre, col);
      for (int k = 0; k < lines; ++k) {
        own.slopes[k].at[j % kPack<T>] = read(pass.slopes, k * width + col);
      }
    }
  }
};

template <class T, class Real>
__device__ __forceinline__ Pack<Real, T> centred(const Pack<T> values, const Pack<Real, T> centre) {
  Pack<Real, T> result;
  for (int v = 0; v < kPack<T>; ++v) result.at[v] = values.at[v] - centre.at[v];
  return result;
}

/// The steps of one pass over a tile, where a thread takes a row. Together has the same members.
template <int Scores>
class Alone {
 public:
  using Work = Pass;
  static constexpr int kLines = Scores, kBytes = kTileBytes;
  /// The launch bound that leaves each thread enough registers not to spill.
  static constexpr int kBlocks = Scores == 1 ? 5 : 3;

  __host__ __device__ static const Pass& first(const Pass& pass) { return pass; }
  __host__ __device__ static int lines(const Pass&) { return Scores; }

  __device__ explicit Alone(const Pass& pass) : pass_(pass) {}

  __device__ void fetch(Index rows, Index first, int count) {
    step_ = {};
    if (thread() < count) step_.fetch(pass_, rows, first + thread());
  }

  template <class Product, class Keep>
  __device__ void apply(Index rows, Index first, int count, const Product& product,
                        const Keep& keep) {
    if (thread() >= count) return;
    double z[Scores];
    for (int k = 0; k < Scores; ++k) z[k] = product(k, thread()) + pass_.intercepts[k];
    step_.apply(pass_, rows, first + thread(), z, parts_);
    for (int k = 0; k < Scores; ++k) {
      keep(k, thread(), z[k]);
      intercepts_[k] += z[k];
    }
  }

  __device__ void finish(double* out, Index step) const {
    for (int k = 0; k < Scores; ++k) {
      const double sum = block_sum(intercepts_[k]);
      if (thread() == 0) out[k * step] = sum;
    }
    for (int k = 0; k < kParts; ++k) {
      const double sum = block_sum(parts_[k]);
      if (thread() == 0) out[1 + k] = sum;
    }
  }

 private:
  const Pass& pass_;
  RowStep<Scores> step_;
  double intercepts_[Scores] = {}, parts_[kParts] = {};
};

struct Together : GroupStep {
  using Work = Group;
  static constexpr int kLines = kGroupLines, kBytes = 38 * 1024, kBlocks = 2;
  static_assert(kThreads == kTileThreads);
  static_assert(kBytes + (kLines + 1) * kTileThreads * sizeof(double) <= 48 * 1024);

  __host__ __device__ static const Pass& first(const Group& group) { return group.passes[0]; }
  __host__ __device__ static int lines(const Group& group) { return group.lines; }

  using GroupStep::GroupStep;
  /// A thread has several rows, and reads for each when it comes to it.
  __device__ void fetch(Index, Index, int) {}
};

template <class T, class Real, class Steps>
__global__ void __launch_bounds__(kTileThreads, Steps::kBlocks)
    dense_pass_kernel(const Dense x, const Tiling tiling,
                      const __grid_constant__ typename Steps::Work work, double* partials) {
  constexpr int kLines = Steps::kLines;
  using Coefs = Coefficients<T, Real, kLines>;
  // Pieces of each row's scores, until its factors in the gradient replace the first of them.
  __shared__ Real of_row[kLines][kTileThreads];
  const Pass& pass = Steps::first(work);
  const Tile<T> tile(x, tiling);
  const Place place(tiling.summing);
  Coefs* const coefs = static_cast<Coefs*>(tile.beside());
  const int t = thread(), own_row = t % tiling.rows, lines = Steps::lines(work);
  const int first_pack = t / tiling.rows, sharers = kTileThreads / tiling.rows;
  const Index last_col = (x.cols - 1) / tiling.cols * tiling.cols;
  double* const out = partials + Index{blockIdx.x} * lines * (x.cols + kTotals);
  ColumnSums<T, kLines> gradient(tiling.summing, out, x.cols + kTotals, x.cols, lines);
  Steps steps(work);

  const auto product = [&](int line, int i) {
    const int apart = tiling.rows < kWarp ? kWarp : tiling.rows;
    double sum = 0;
#pragma unroll 1
    for (int piece = i; piece < kTileThreads; piece += apart) sum += of_row[line][piece];
    return sum;
  };
  const auto keep = [&](int line, int i, double z) { of_row[line][i] = static_cast<Real>(z); };

  if (last_col == 0) Coefs::fetch(pass, lines, x.cols, 0, tiling.cols, coefs);
  for (Index row = Index{blockIdx.x} * tiling.rows; row < x.rows;
       row += Index{gridDim.x} * tiling.rows) {
    const int rows = at_most(tiling.rows, x.rows - row);
    const auto load = [&](Index col, int cols) {
      __syncthreads();  // the last tile has been used
      tile.fetch(row, rows, col, cols);
      if (last_col != 0) Coefs::fetch(pass, lines, x.cols, col, cols, coefs);
      tile.await();
    };
    steps.fetch(x.rows, row, rows);

    Real score[kLines] = {};
    for (Index col = 0; col < x.cols; col += tiling.cols) {
      const int cols = at_most(tiling.cols, x.cols - col);
      load(col, cols);
      if (own_row >= rows) continue;
      const Pack<T>* const own = tile.packs() + own_row * tiling.pitch;
#pragma unroll 4
      for (int p = first_pack; p * kPack<T> < cols; p += sharers) {
        const Pack<Real, T> values = centred(own[p], coefs[p].centre);
#pragma unroll
        for (int k = 0; k < kLines; ++k) {
          if (k >= lines) break;
          const Pack<Real, T> slopes = coefs[p].slopes[k];
          for (int v = 0; v < kPack<T>; ++v) score[k] += values.at[v] * slopes.at[v];
        }
      }
    }
#pragma unroll
    for (int k = 0; k < kLines; ++k) {
      if (k >= lines) break;
      for (int distance = tiling.rows; distance < kWarp; distance *= 2) {
        score[k] += __shfl_xor_sync(kAllLanes, score[k], distance);
      }
      of_row[k][t] = score[k];
    }
    __syncthreads();  // every piece of every score is there

    steps.apply(x.rows, row, rows, product, keep);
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
        Real sums[kPack<T>][kLines] = {};
#pragma unroll 4
        for (int i = place.line; i < rows; i += groups, own += groups * tiling.pitch) {
          const Pack<Real, T> values = centred(*own, centre);
#pragma unroll
          for (int k = 0; k < kLines; ++k) {
            if (k >= lines) break;
            for (int v = 0; v < kPack<T>; ++v) sums[v][k] += values.at[v] * of_row[k][i];
          }
        }
        gradient.add(col + p * kPack<T>, sums);
      }
    }
  }

  if (pass.step == Pass::Step::score) return;
  gradient.finish();
  steps.finish(out + x.cols, x.cols + kTotals);
}

template <class T>
__global__ void __launch_bounds__(kTileThreads, 3)
    dense_moments_kernel(const Dense x, const Tiling tiling, const double* centre,
                         const double* weight, double* partials) {
  __shared__ double weights[kTileThreads];
  const Tile<T> tile(x, tiling);
  const Place place(tiling.summing);
  ColumnSums<T, kMoments> moments(tiling.summing, partials + blockIdx.x * kMoments * x.cols, x.cols,
                                  x.cols);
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
  moments.finish();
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

template <class T, class Real, class Steps>
void run_in(const Context& ctx, const Dense& x, const typename Steps::Work& work) {
  const Pass& pass = Steps::first(work);
  constexpr int kBeside = Coefficients<T, Real, Steps::kLines>::kBytesAColumn;
  static_assert(widest_tile<T>(kLeastRows, kBeside, Steps::kBytes) > kTileThreads / 2);
  const Index size = pass.step == Pass::Step::score ? 0 : Steps::lines(work) * (x.cols + kTotals);
  sum_over_tiles(ctx, dense_pass_kernel<T, Real, Steps>, x,
                 tiling_for<T>(x, kBeside, Steps::kBytes), size, pass.out, work);
}

template <class Steps>
void run_with(const Context& ctx, const Dense& x, const typename Steps::Work& work) {
  if (Steps::first(work).single) return run_in<float, float, Steps>(ctx, x, work);
  if (x.single) return run_in<float, double, Steps>(ctx, x, work);
  run_in<double, double, Steps>(ctx, x, work);
}

}  // namespace

void run_pass(const Context& ctx, const Dense& x, const Pass& pass) {
  pass.scores == 1 ? run_with<Alone<1>>(ctx, x, pass) : run_with<Alone<2>>(ctx, x, pass);
}

void run_pass(const Context& ctx, const Dense& x, const Group& group) {
  run_with<Together>(ctx, x, group);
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
