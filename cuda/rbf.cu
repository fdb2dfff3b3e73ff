// Distances and RBF kernels between the rows of two tables. A block takes a square tile of pairs,
// of which each thread keeps a few rows by a few columns in registers.
#include "device.cuh"
#include "kernels.hpp"

namespace pufast::gpu {
namespace {

constexpr int kSide = 16, kThreads = kSide * kSide;  // the threads form a square
constexpr int kOwn = 4, kTile = kSide * kOwn;        // rows of each table, a thread and a tile
constexpr int kDepth = 16;                           // columns in shared memory at a time

/// The thread's a-th row of x, and its b-th of y, within the tile.
__device__ __forceinline__ int own_x(int a) { return thread() / kSide + a * kSide; }
__device__ __forceinline__ int own_y(int b) { return thread() % kSide + b * kSide; }

/// Reads kTile rows of a table, kDepth columns after kDepth columns. Past its edges it is 0.
template <class Real>
class Reader {
 public:
  using Panel = Real[kDepth][kTile + 1];

  __device__ Reader(const Rows& table, Index first) : table_(table), first_(first) {
    if (table.sparse && thread() < kTile && first + thread() < table.count) {
      entry_ = table.lines.starts[first + thread()];
      end_ = table.lines.starts[first + thread() + 1];
    }
  }

  __device__ void read(Index col, Panel& panel) {
    table_.sparse ? read_sparse(col, panel) : read_dense(col, panel);
  }

 private:
  __device__ void read_dense(Index col, Panel& panel) const {
    const Dense& x = table_.dense;
    const bool down = x.row_step == 1 || x.row_step == -1;
    for (int at = thread(); at < kTile * kDepth; at += kThreads) {
      const int i = down ? at % kTile : at / kDepth, j = down ? at / kTile : at % kDepth;
      const bool inside = first_ + i < x.rows && col + j < x.cols;
      panel[j][i] =
          inside ? value_at<Real>(x, (first_ + i) * x.row_step + (col + j) * x.col_step) : Real{};
    }
  }

  __device__ void read_sparse(Index col, Panel& panel) {
    if (thread() >= kTile) return;
    for (int j = 0; j < kDepth; ++j) panel[j][thread()] = 0;
    for (; entry_ < end_; ++entry_) {
      const Index j = table_.lines.indices[entry_] - col;
      if (j >= kDepth) break;
      if (j >= 0) panel[j][thread()] = value_at<Real>(table_.lines, entry_);
    }
  }

  const Rows& table_;
  Index first_, entry_ = 0, end_ = 0;
};

/// Distances over every column, from panels in shared memory.
template <class R>
struct ByPanels {
  using Real = R;

  __device__ static void measure(const Pairs& pairs, Index i, Index j, Real (&sums)[kOwn][kOwn]) {
    __shared__ typename Reader<Real>::Panel x_panel, y_panel;
    __shared__ Real factors[kDepth];
    Reader<Real> x_reader(pairs.x, i), y_reader(pairs.y, j);
    for (Index col = 0; col < pairs.cols; col += kDepth) {
      const int depth = at_most(kDepth, pairs.cols - col);
      x_reader.read(col, x_panel);
      y_reader.read(col, y_panel);
      if (thread() < depth) factors[thread()] = static_cast<Real>(pairs.factor[col + thread()]);
      __syncthreads();  // the panels are whole
#pragma unroll 2
      for (int k = 0; k < depth; ++k) {
        for (int a = 0; a < kOwn; ++a) {
          for (int b = 0; b < kOwn; ++b) {
            const Real gap = (x_panel[k][own_x(a)] - y_panel[k][own_y(b)]) * factors[k];
            sums[a][b] += gap * gap;
          }
        }
      }
      __syncthreads();  // the panels have been used
    }
  }
};

/// Distances between sparse rows, over only the columns where either has an entry.
struct ByMerging {
  using Real = double;

  __device__ static double distance(const Pairs& pairs, Index i, Index j) {
    const Lines &x = pairs.x.lines, &y = pairs.y.lines;
    if (i >= x.count || j >= y.count) return 0;
    const Index x_end = x.starts[i + 1], y_end = y.starts[j + 1];
    double sum = 0;
    for (Index p = x.starts[i], q = y.starts[j]; p < x_end || q < y_end;) {
      const Index x_col = p < x_end ? x.indices[p] : pairs.cols;
      const Index y_col = q < y_end ? y.indices[q] : pairs.cols;
      double gap = x_col <= y_col ? value_at(x, p++) : 0.0;
      if (y_col <= x_col) gap -= value_at(y, q++);
      gap *= pairs.factor[x_col < y_col ? x_col : y_col];
      sum += gap * gap;
    }
    return sum;
  }

  __device__ static void measure(const Pairs& pairs, Index i, Index j, Real (&sums)[kOwn][kOwn]) {
#pragma unroll
    for (int a = 0; a < kOwn; ++a) {
#pragma unroll
      for (int b = 0; b < kOwn; ++b) sums[a][b] = distance(pairs, i + own_x(a), j + own_y(b));
    }
  }
};

__device__ __forceinline__ float decay(float distance) { return ::expf(-distance); }
__device__ __forceinline__ double decay(double distance) { return ::exp(-distance); }

template <class Method>
__global__ void __launch_bounds__(kThreads, 1)
    store_pairs_kernel(const Pairs pairs, bool exponentiate, bool single_out, void* out) {
  const Index n = pairs.x.count, m = pairs.y.count, across = ceil_div(m, kTile);
  for (Index tile = blockIdx.x; tile < ceil_div(n, kTile) * across; tile += gridDim.x) {
    const Index i = tile / across * kTile, j = tile % across * kTile;
    typename Method::Real sums[kOwn][kOwn] = {};
    Method::measure(pairs, i, j, sums);
#pragma unroll
    for (int a = 0; a < kOwn; ++a) {
#pragma unroll
      for (int b = 0; b < kOwn; ++b) {
        if (i + own_x(a) >= n || j + own_y(b) >= m) continue;
        const Index at = (i + own_x(a)) * m + j + own_y(b);
        const auto value = exponentiate ? decay(sums[a][b]) : sums[a][b];
        if (single_out) {
          static_cast<float*>(out)[at] = static_cast<float>(value);
        } else {
          static_cast<double*>(out)[at] = value;
        }
      }
    }
  }
}

/// A task is a tile of x with one in every `shares` tiles of y. partials is shares x n.
template <class Method>
__global__ void __launch_bounds__(kThreads, 1)
    rbf_matvec_kernel(const Pairs pairs, const double* weights, Index shares, double* partials) {
  const Index n = pairs.x.count, m = pairs.y.count;
  for (Index task = blockIdx.x; task < ceil_div(n, kTile) * shares; task += gridDim.x) {
    const Index i = task / shares * kTile, share = task % shares;
    double totals[kOwn] = {};
    for (Index j = share * kTile; j < m; j += shares * kTile) {
      typename Method::Real sums[kOwn][kOwn] = {};
      Method::measure(pairs, i, j, sums);
#pragma unroll
      for (int b = 0; b < kOwn; ++b) {
        if (j + own_y(b) >= m) continue;
        const double weight = weights[j + own_y(b)];
#pragma unroll
        for (int a = 0; a < kOwn; ++a) totals[a] += weight * decay(sums[a][b]);
      }
    }
#pragma unroll
    for (int a = 0; a < kOwn; ++a) {
      const double total = group_sum(totals[a], kSide);
      if (own_y(0) == 0 && i + own_x(a) < n) partials[share * n + i + own_x(a)] = total;
    }
  }
}

/// Calls body with the cheaper method. A step of a merge costs as much as many columns of a panel.
template <class Body>
void with_method(const Pairs& pairs, Body&& body) {
  constexpr Index kColumnsPerStep = 16;
  const auto length = [](const Rows& rows) { return rows.lines.stored / (rows.count + 1) + 1; };
  if (pairs.x.sparse && pairs.y.sparse &&
      kColumnsPerStep * (length(pairs.x) + length(pairs.y)) < pairs.cols) {
    body(ByMerging{});
  } else {
    with_real(pairs.single, [&](auto zero) { body(ByPanels<decltype(zero)>{}); });
  }
}

}  // namespace

void store_pairs(const Context& ctx, const Pairs& pairs, bool exponentiate, bool single_out,
                 void* out) {
  const Index tiles = ceil_div(pairs.x.count, kTile) * ceil_div(pairs.y.count, kTile);
  with_method(pairs, [&](auto method) {
    const auto kernel = store_pairs_kernel<decltype(method)>;
    launch(ctx, kernel, grid_for(ctx, kernel, kThreads, tiles), kThreads, pairs, exponentiate,
           single_out, out);
  });
}

void rbf_matvec(const Context& ctx, const Pairs& pairs, const double* weights, double* out) {
  constexpr Index kWaves = 8;  // tasks for each block, so that few blocks idle during the last
  const Index n = pairs.x.count, tiles = ceil_div(n, kTile);
  if (n == 0) return;
  with_method(pairs, [&](auto method) {
    const auto kernel = rbf_matvec_kernel<decltype(method)>;
    const Index blocks = resident_blocks(ctx, kernel, kThreads);
    const Index shares = std::max<Index>(
        1, std::min(ceil_div(kWaves * blocks, tiles), ceil_div(pairs.y.count, kTile)));
    double* const partials = shares == 1 ? out : ctx.scratch(shares * n);
    launch(ctx, kernel, std::min(blocks, tiles * shares), kThreads, pairs, weights, shares,
           partials);
    if (shares > 1) sum_partials(ctx, partials, shares, n, out);
  });
}

}  // namespace pufast::gpu
