// The weighted Gram matrix of a dense table. A block takes one square of it and a share of the
// rows, and each thread keeps a few entries by a few in registers.
#include <cstdlib>

#include "device.cuh"
#include "passes.hpp"

namespace pufast::gpu {
namespace {

constexpr int kSide = 16, kThreads = kSide * kSide;  // the threads form a square
constexpr int kOwn = 4, kSquare = kSide * kOwn;      // columns on each side, a thread and a block
constexpr int kDepth = 32;                           // rows in shared memory at a time
constexpr int kRun = 128;  // rows added in the table's type before their sum goes to double

/// The rows with a weight other than 0, among kThreads in turn.
struct Chosen {
  int count;
  double largest;
  int row[kThreads];
  double weight[kThreads];

  /// The whole block must call.
  __device__ void choose(double own) {
    __shared__ int counts[kThreads / kWarp];
    __shared__ double sizes[kThreads / kWarp];
    const int lane = thread() % kWarp, warp = thread() / kWarp;
    const unsigned votes = __ballot_sync(kAllLanes, own != 0);
    double size = ::fabs(own);
    for (int distance = 1; distance < kWarp; distance *= 2) {
      size = ::fmax(size, __shfl_xor_sync(kAllLanes, size, distance));
    }
    if (lane == 0) {
      counts[warp] = __popc(votes);
      sizes[warp] = size;
    }
    __syncthreads();  // the counts are there, and the last choice has been used
    int place = __popc(votes & ((1u << lane) - 1)), total = 0;
    for (int other = 0; other < kThreads / kWarp; ++other) {
      if (other < warp) place += counts[other];
      total += counts[other];
      size = ::fmax(size, sizes[other]);
    }
    if (own != 0) {  // relative to the largest, since the weights may be beyond a float's range
      row[place] = thread();
      weight[place] = own / size;
    }
    if (thread() == 0) {
      count = total;
      largest = size;
    }
    __syncthreads();  // the choice is whole
  }
};

template <class T>
struct alignas(16) Few {
  T at[kOwn];
};

template <class T>
using Panel = Few<T>[kDepth][kSide + 1];

/// Copies kSquare centred columns of `depth` chosen rows. Past the table's edge they are 0.
template <bool Weighted, class T>
__device__ __forceinline__ void read(const Dense& x, const T* corner, const T* centre, int cols,
                                     const Chosen& chosen, int first, int depth, Panel<T>& panel) {
  const bool down = x.row_step == 1 || x.row_step == -1;
  constexpr int kEach = kDepth * kSquare / kThreads;
  const int i0 = down ? thread() % kDepth : thread() / kSquare, di = down ? 0 : kDepth / kEach;
  const int j0 = down ? thread() / kDepth : thread() % kSquare, dj = down ? kSquare / kEach : 0;
  T values[kEach];
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    const int i = i0 + k * di, j = j0 + k * dj;
    values[k] = i < depth && j < cols
                    ? __ldg(corner + chosen.row[first + i] * x.row_step + j * x.col_step)
                    : centre[j];
  }
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    const int i = i0 + k * di, j = j0 + k * dj;
    const T weight = Weighted && i < depth ? static_cast<T>(chosen.weight[first + i]) : T{1};
    panel[i][j / kOwn].at[j % kOwn] = weight * (values[k] - centre[j]);
  }
}

/// Block b has the (b % squares)-th square on or above the diagonal, and the (b / squares)-th
/// share.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    dense_gram_kernel(const Dense x, const double* centre, const double* weight, int squares,
                      double* partials) {
  __shared__ Chosen chosen;
  __shared__ Panel<T> scaled, plain;
  __shared__ T centres[2][kSquare];
  const int t = thread(), share = static_cast<int>(blockIdx.x) / squares;
  int above = static_cast<int>(blockIdx.x) % squares, across = 0;
  while (above > across) above -= ++across;
  const Index top = Index{above} * kSquare, left = Index{across} * kSquare;
  const int height = at_most(kSquare, x.cols - top), width = at_most(kSquare, x.cols - left);
  const int a = t / kSide, b = t % kSide;
  const bool busy = a * kOwn < height && b * kOwn < width && (top < left || a <= b);
  const bool with_ones = top == left && t < height;  // it also sums a column on its own
  if (t < kSquare) {
    centres[0][t] = t < height ? static_cast<T>(centre[top + t]) : T{};
    centres[1][t] = t < width ? static_cast<T>(centre[left + t]) : T{};
  }

  double totals[kOwn][kOwn] = {}, total = 0;
  const Index stride = Index{gridDim.x} / squares * kThreads;
  for (Index row = Index{share} * kThreads; row < x.rows; row += stride) {
    chosen.choose(row + t < x.rows ? weight[row + t] : 0.0);
    const T* const corner = static_cast<const T*>(x.values) + row * x.row_step;
    for (int run = 0; run < chosen.count; run += kRun) {
      T sums[kOwn][kOwn] = {}, sum = 0;
      for (int first = run; first < run + kRun && first < chosen.count; first += kDepth) {
        const int depth = at_most(kDepth, chosen.count - first);
        read<true>(x, corner + top * x.col_step, centres[0], height, chosen, first, depth, scaled);
        read<false>(x, corner + left * x.col_step, centres[1], width, chosen, first, depth, plain);
        __syncthreads();  // the panels are whole
#pragma unroll 4
        for (int i = 0; busy && i < depth; ++i) {
          const Few<T> u = scaled[i][a], v = plain[i][b];
          for (int p = 0; p < kOwn; ++p) {
            for (int q = 0; q < kOwn; ++q) sums[p][q] += u.at[p] * v.at[q];
          }
        }
        for (int i = 0; with_ones && i < depth; ++i) sum += scaled[i][t / kOwn].at[t % kOwn];
        __syncthreads();  // the panels have been used
      }
      for (int p = 0; p < kOwn; ++p) {
        for (int q = 0; q < kOwn; ++q) totals[p][q] += chosen.largest * sums[p][q];
      }
      total += chosen.largest * sum;
    }
  }

  double* const out = partials + (share * x.cols + top) * (x.cols + 1);
  if (with_ones) out[t * (x.cols + 1) + x.cols] = total;
#pragma unroll
  for (int p = 0; p < kOwn; ++p) {
#pragma unroll
    for (int q = 0; q < kOwn; ++q) {
      const int i = a * kOwn + p, j = b * kOwn + q;
      if (i < height && j < width) out[i * (x.cols + 1) + left + j] = totals[p][q];
    }
  }
}

}  // namespace

void gram(const Context& ctx, const Dense& x, const double* centre, const double* weight,
          double* out) {
  const Index across = ceil_div(x.cols, kSquare), squares = across * (across + 1) / 2;
  const Index size = x.cols * (x.cols + 1);
  with_real(x.single, [&](auto zero) {
    const auto kernel = dense_gram_kernel<decltype(zero)>;
    const Index most = resident_blocks(ctx, kernel, kThreads) / squares;
    const Index shares = std::max<Index>(1, std::min(most, ceil_div(x.rows, kThreads)));
    double* const partials = zeroed(ctx, shares * size);
    launch(ctx, kernel, shares * squares, kThreads, x, centre, weight, static_cast<int>(squares),
           partials);
    sum_partials(ctx, partials, shares, size, out);
  });
}

}  // namespace pufast::gpu
