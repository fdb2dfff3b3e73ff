// Threaded products with stored kernel matrices.
#include "kernels.hpp"
#include "simd/reduce.hpp"
#include "simd/tile.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

template <class T>
void multiply(const Context& ctx, const Matrix& a, const Matrix& b, T* out) {
  constexpr Index kRows = Tile<T>::kRows, kCols = Tile<T>::kCols, kHeight = 8 * kRows;
  const Index depth = a.cols, width = b.cols;
  const Buffer<T> panels(round_up(width, kCols) * depth);
  // Each panel ends at its last row that is not zero, so a triangular b costs half.
  const Buffer<Index> lengths(round_up(width, kCols) / kCols);
  for (Index k = 0; k < depth; ++k) {
    for (Index j = 0; j < width; ++j) {
      const T value = b.data<T>()[k * b.stride + j];
      panels[(j / kCols * depth + k) * kCols + j % kCols] = value;
      if (value != 0) lengths[j / kCols] = k + 1;
    }
  }
  const Split split(ctx, a.rows, a.stored() * static_cast<double>(width) / 8, 0, kRows);
  parallel_for(ctx, split.tasks(), [&](Index task) {
    const Index step = round_up(depth, 16) | 16;  // keeps a tile's rows in different cache sets
    const Buffer<T> block(kHeight * step);
    Pacer pacer;
    for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += kHeight) {
      const Index count = std::min(kHeight, end - begin);
      for (Index r = 0; r < count; ++r) {
        std::copy_n(a.data<T>() + (begin + r) * a.stride, depth, &block[r * step]);
      }
      for (Index c = 0; c < width; c += kCols) {
        for (Index r = 0; r < count; r += kRows) {
          const auto tile =
              multiply_tile(lengths[c / kCols], &block[r * step], 1, step, &panels[c * depth], kCols);
#pragma GCC unroll 6
          for (Index i = 0; i < kRows; ++i) {
            if (r + i >= count) break;
            T* const to = out + (begin + r + i) * width + c;
            store_some(to, tile.at[i][0], width - c);
            if (width - c > kLanes<T>) store_some(to + kLanes<T>, tile.at[i][1], width - c - kLanes<T>);
          }
        }
        pacer.count(count * depth);
      }
    }
  });
}

constexpr Index kBand = 4;

/// Adds what rows [first, first + kBand) of the upper triangle, and their mirror image, contribute.
template <class T>
void add_band(const Matrix& gram, Index first, const T* vector, T* sums) {
  using V = Vec<T>;
  const Index size = gram.rows, stride = gram.stride, last = std::min(size, first + kBand);
  const T* const top = gram.data<T>() + first * stride;
  const Index whole = last + (size - last) / kLanes<T> * kLanes<T>;
  V dots[kBand] = {};
  if (last < whole) {
    V own[kBand];
    for (Index i = 0; i < kBand; ++i) own[i] = broadcast<V>(vector[first + i]);
    for (Index j = last; j < whole; j += kLanes<T>) {
      const V other = load<V>(vector + j);
      V sum = load<V>(sums + j);
#pragma GCC unroll 4
      for (Index i = 0; i < kBand; ++i) {
        const V value = load<V>(top + i * stride + j);
        dots[i] += value * other;
        sum += value * own[i];
      }
      store(sums + j, sum);
    }
  }
  for (Index i = first; i < last; ++i) {
    const T* const row = top + (i - first) * stride;
    T dot = sum_lanes(dots[i - first]) + row[i] * vector[i];
    const auto add = [&](Index j) {
      dot += row[j] * vector[j];
      sums[j] += row[j] * vector[i];
    };
    for (Index j = i + 1; j < last; ++j) add(j);
    for (Index j = whole; j < size; ++j) add(j);
    sums[i] += dot;
  }
}

template <class T>
void multiply_symmetric(const Context& ctx, const Matrix& gram, const double* vector, double* out) {
  const Index size = gram.rows, bands = round_up(size, kBand) / kBand;
  double unit = 1e-300;
  for (Index j = 0; j < size; ++j) unit = std::max(unit, std::abs(vector[j]));
  const Buffer<T> scaled(size);
  for (Index j = 0; j < size; ++j) scaled[j] = static_cast<T>(vector[j] / unit);
  // A long band goes with a short one, so that equal shares are equal work.
  const Split split(ctx, (bands + 1) / 2, gram.stored() / 4, static_cast<double>(size));
  const auto total = sum_over_rows(ctx, split, size, [&](Index begin, Index end, double* sums) {
    const Buffer<T> own(size);
    Pacer pacer;
    for (Index band = begin; band < end; ++band) {
      add_band(gram, band * kBand, scaled.data(), own.data());
      const Index partner = bands - 1 - band;
      if (partner != band) add_band(gram, partner * kBand, scaled.data(), own.data());
      pacer.count(size);
    }
    std::copy_n(own.data(), size, sums);
  });
  for (Index j = 0; j < size; ++j) out[j] = unit * total[j];
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Kernels<I>::product(const Context& ctx, const Matrix& a, const Matrix& b, void* out) {
  with_value_type(a, [&](auto zero) { multiply(ctx, a, b, static_cast<decltype(zero)*>(out)); });
}

template <Isa I>
void Kernels<I>::symmetric_product(const Context& ctx, const Matrix& gram, const double* vector,
                                   double* out) {
  with_value_type(gram,
                  [&](auto zero) { multiply_symmetric<decltype(zero)>(ctx, gram, vector, out); });
}

template struct Kernels<kIsa>;

}  // namespace pufast
