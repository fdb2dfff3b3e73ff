// The weighted Gram matrix.
#include <algorithm>
#include <cmath>

#include "passes.hpp"
#include "simd/reduce.hpp"
#include "simd/tile.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr Index kPanel = 128;  // rows multiplied together before their sum goes to double

/// Copies rows of the matrix, centred and with a 1 appended, to `plain` and, weighted, to `scaled`.
template <class T>
void stage(const Matrix& x, const T* centre, const Index* rows, const T* weights, Index count,
           Index step, T* __restrict plain, T* __restrict scaled) {
  const T* const data = x.data<T>();
  const Index cols = x.cols;
  if (x.layout == Layout::column_major) {
    for (Index j = 0; j < cols; ++j) {
      const T* const column = data + j * x.stride;
      for (Index r = 0; r < count; ++r) plain[r * step + j] = column[rows[r]] - centre[j];
    }
  }
  for (Index r = 0; r < count; ++r, plain += step, scaled += step) {
    if (x.layout == Layout::row_major) {
      const T* const row = data + rows[r] * x.stride;
      const T* const ahead = data + rows[std::min(r + 4, count - 1)] * x.stride;
      for (Index j = 0; j < cols; j += 64 / Index{sizeof(T)}) __builtin_prefetch(ahead + j);
      for (Index j = 0; j < cols; ++j) plain[j] = row[j] - centre[j];
    }
    plain[cols] = 1;
    for (Index j = 0; j <= cols; ++j) scaled[j] = weights[r] * plain[j];
  }
}

template <class T>
void dense_gram(const Context& ctx, const Matrix& x, const double* weight, double* out) {
  constexpr Index kRows = Tile<T>::kRows, kCols = Tile<T>::kCols;
  const Index side = x.cols + 1, height = round_up(side, kRows), width = round_up(side, kCols);
  // An odd number of tiles a row keeps a panel's column out of a single cache set.
  const Index step = (round_up(std::max(height, width), kCols) / kCols | 1) * kCols;
  Buffer<T> centre(x.cols);
  for (Index j = 0; j < x.cols; ++j) centre[j] = static_cast<T>(x.centre_of(j));

  const auto area = static_cast<double>(side * side);
  const Split split(ctx, x.rows, static_cast<double>(x.rows) * area / 8, area);
  const auto total =
      sum_over_rows(ctx, split, height * width, [&](Index i, Index end, double* sums) {
        const Buffer<T> plain(kPanel * step), scaled(kPanel * step);
        while (i < end) {
          Index rows[kPanel], count = 0;
          double largest = 0;
          for (; i < end && count < kPanel; ++i) {
            if (weight[i] == 0) continue;
            rows[count++] = i;
            largest = std::max(largest, std::abs(weight[i]));
          }
          // Weights are taken relative to the panel's largest. One that cannot change the sum is
          // dropped, since its products could be subnormal, and those are very slow.
          T weights[kPanel];
          for (Index r = 0; r < count; ++r) {
            const double share = weight[rows[r]] / largest;
            weights[r] = std::abs(share) < (x.single ? 1e-18 : 1e-150) ? 0 : static_cast<T>(share);
          }
          stage(x, centre.data(), rows, weights, count, step, plain.data(), scaled.data());
          for (Index col = 0; col < side; col += kCols) {
            for (Index row = 0; row < std::min(side, col + kCols); row += kRows) {
              const auto tile =
                  multiply_tile(count, scaled.data() + row, step, 1, plain.data() + col, step);
              T flat[kRows][kCols];
              std::memcpy(flat, tile.at, sizeof flat);
              for (Index r = 0; r < kRows; ++r) {
                for (Index c = 0; c < kCols; c += kLanes<double>) {
                  double* const to = sums + (row + r) * width + col + c;
                  store(to, load<Vec<double>>(to) + largest * load<Vec<double>>(flat[r] + c));
                }
              }
            }
          }
          checkpoint();
        }
      });
  for (Index i = 0; i < side; ++i) {
    for (Index j = i; j < side; ++j) out[i * side + j] = out[j * side + i] = total[i * width + j];
  }
}

/// Sums H with H + H' the Gram matrix, which holds for unsorted and repeated indices too.
template <class T>
void sparse_gram(const Context& ctx, const Matrix& x, const double* weight, double* out) {
  const Index side = x.cols + 1;
  const T* const values = x.data<T>();
  const std::int32_t* const indices = x.indices;
  const double length = 1 + x.stored() / static_cast<double>(std::max<Index>(x.rows, 1));
  const Split split(ctx, x.rows, static_cast<double>(x.rows) * length * length,
                    static_cast<double>(side * side));
  const auto half = sum_over_rows(ctx, split, side * side, [&](Index i, Index last, double* sums) {
    double* const ones = sums + x.cols * side;
    Pacer pacer;
    for (; i < last; ++i) {
      const double w = weight[i];
      if (w == 0) continue;
      const Index begin = x.indptr[i], end = x.indptr[i + 1];
      ones[x.cols] += 0.5 * w;
      // Two entries at a time, which halves the reads of those after them.
      for (Index p = begin; p < end; p += 2) {
        const Index j = indices[p];
        const double a = w * values[p];
        double* const first = sums + j * side;
        ones[j] += a;
        first[j] += 0.5 * a * values[p];
        if (p + 1 == end) break;
        const Index k = indices[p + 1];
        const double b = w * values[p + 1];
        double* const second = sums + k * side;
        ones[k] += b;
        first[k] += a * values[p + 1];
        second[k] += 0.5 * b * values[p + 1];
        for (Index q = p + 2; q < end; ++q) {
          const double value = values[q];
          const Index at = indices[q];
          first[at] += a * value;
          second[at] += b * value;
        }
      }
      pacer.count((end - begin) * (end - begin));
    }
  });
  for (Index i = 0; i < side; ++i) {
    for (Index j = 0; j < side; ++j) out[i * side + j] = half[i * side + j] + half[j * side + i];
  }
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Passes<I>::gram(const Context& ctx, const Matrix& x, const double* weight, double* out) {
  with_value_type(x, [&](auto zero) {
    using T = decltype(zero);
    (x.layout == Layout::sparse ? sparse_gram<T> : dense_gram<T>)(ctx, x, weight, out);
  });
}

template struct Passes<kIsa>;

}  // namespace pufast
