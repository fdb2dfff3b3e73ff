// Threaded products with stored kernel matrices.
#include "kernels.hpp"
#include "simd/reduce.hpp"
#include "simd/tile.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

/// The right factor of a product, in panels one tile wide. Each ends at its last row that is not
/// zero, so a triangular factor costs half.
template <class T>
class Panels {
 public:
  static constexpr Index kRows = Tile<T>::kRows, kCols = Tile<T>::kCols;

  explicit Panels(const Matrix& b)
      : depth_(b.rows),
        width_(b.cols),
        values_(round_up(width_, kCols) * depth_),
        lengths_(round_up(width_, kCols) / kCols) {
    for (Index k = 0; k < depth_; ++k) {
      for (Index c = 0; c < width_; c += kCols) {
        const T* const from = b.data<T>() + k * b.stride + c;
        const Index count = std::min(kCols, width_ - c);
        std::copy_n(from, count, &values_[c * depth_ + k * kCols]);
        if (std::any_of(from, from + count, [](T v) { return v != 0; }))
          lengths_[c / kCols] = k + 1;
      }
    }
  }

  /// Columns [begin, end) of the first `rows` rows of the product with kRows interleaved rows.
  [[gnu::noinline]] void multiply(const T* a, Index rows, Index begin, Index end, T* out) const {
    for (Index c = begin; c < end; c += kCols) {
      const auto tile =
          multiply_tile(lengths_[c / kCols], a, kRows, 1, &values_[c * depth_], kCols);
#pragma GCC unroll 6
      for (Index i = 0; i < kRows; ++i) {
        if (i >= rows) continue;
        T* const to = out + i * width_ + c;
        store_some(to, tile.at[i][0], end - c);
        if (end - c > kLanes<T>) store_some(to + kLanes<T>, tile.at[i][1], end - c - kLanes<T>);
      }
    }
  }

 private:
  Index depth_, width_;
  Buffer<T> values_;
  Buffer<Index> lengths_;
};

template <class T>
void multiply(const Context& ctx, const Matrix& a, const Matrix& b, T* out) {
  constexpr Index kRows = Tile<T>::kRows, kCols = Tile<T>::kCols, kHeight = 8 * kRows;
  const Panels<T> panels(b);
  const Index depth = a.cols, width = b.cols;
  const Index cached = std::max<Index>(1, 65536 / (depth * kCols)) * kCols;
  const Split split(ctx, a.rows, a.stored() * static_cast<double>(width) / 8, 0, kRows);
  parallel_for(ctx, split.tasks(), [&](Index task) {
    const Buffer<T> block(kHeight * depth);
    Pacer pacer;
    for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += kHeight) {
      const Index count = std::min(kHeight, end - begin);
      for (Index r = 0; r < count; ++r) {
        const T* const from = a.data<T>() + (begin + r) * a.stride;
        T* const to = &block[(r - r % kRows) * depth + r % kRows];
        for (Index k = 0; k < depth; ++k) to[k * kRows] = from[k];
      }
      for (Index c = 0; c < width; c += cached) {
        for (Index r = 0; r < count; r += kRows) {
          panels.multiply(&block[r * depth], count - r, c, std::min(width, c + cached),
                          out + (begin + r) * width);
        }
        pacer.count(depth * std::min(width, cached));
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
    // Rows are too short for the hardware to get ahead of, so the next band is fetched meanwhile.
    const T* const next = last + kBand <= size ? top + kBand * stride : top;
    V own[kBand];
    for (Index i = 0; i < kBand; ++i) own[i] = broadcast<V>(vector[first + i]);
    for (Index j = last; j < whole; j += kLanes<T>) {
      const V other = load<V>(vector + j);
      V sum = load<V>(sums + j);
#pragma GCC unroll 4
      for (Index i = 0; i < kBand; ++i) {
        const V value = load<V>(top + i * stride + j);
        __builtin_prefetch(next + i * stride + j);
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
      pacer.count(size);
    }
    for (Index band = std::max(end, bands - end); band < bands - begin; ++band) {
      add_band(gram, band * kBand, scaled.data(), own.data());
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
