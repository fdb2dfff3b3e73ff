// The two products of a fused pass, X w and X' g, over one block of rows of each layout.
//
// A block is small enough to be in cache still for the second product. Coefficients and gradients
// are held in an order of the layout's choosing: `width` slots, with column j in slot(j).
//
// Memory is the limit, so the next block is fetched all the while that this one is worked on. In a
// fused pass a quarter of it comes during `scores`, half during the row objective, and a quarter
// during `accumulate`. Only row-major blocks need this; the hardware sees the others' streams.
#pragma once

#include <algorithm>

#include "matrix.hpp"
#include "simd/ahead.hpp"
#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

constexpr Index kMaxBlock = 512;

/// Values of type T, multiplied as Real, Lanes at a time. Needs at least Lanes columns: the last
/// vector of a row overlaps the one before it, and its repeated lanes have zero coefficients.
template <class T, class Real_, int Lanes, bool Centred>
class RowMajorBlocks {
 public:
  using Real = Real_;
  static constexpr bool kPaired = false;

  explicit RowMajorBlocks(const Matrix& x)
      : x_(x), width_(round_up(x.cols, Lanes)), last_(x.cols - Lanes), centre_(x.cols) {
    for (Index j = 0; j < x.cols; ++j) centre_[j] = static_cast<Real>(x.centre_of(j));
  }

  Index rows() const {
    return std::clamp<Index>(16384 / (x_.cols * Index{sizeof(T)}) / 8 * 8, 8, 128);
  }
  Index width() const { return width_; }
  Index slot(Index j) const { return j < width_ - Lanes ? j : j + width_ - x_.cols; }

  Ahead after(Index begin, Index count) const {
    return Ahead(row(begin), count * x_.stride, x_.cols);
  }

  template <bool Fused>
  void scores(Index begin, Index count, const Real* coef, double intercept, double* z,
              Ahead& ahead) const {
    Index i = 0;
    for (; i + 4 <= count; i += 4) dot<4, Fused>(row(begin + i), coef, intercept, z + i, ahead);
    for (; i < count; ++i) dot<1, Fused>(row(begin + i), coef, intercept, z + i, ahead);
  }

  void accumulate(Index begin, Index count, const double* g, double* gradient, Ahead& ahead) const {
    Real factor[kMaxBlock];
    for (Index i = 0; i < count; ++i) factor[i] = static_cast<Real>(g[i]);
    const T* const first = row(begin);
    Index j = 0;
    for (; j + 8 * Lanes <= width_; j += 8 * Lanes)
      add<8>(first, count, j, factor, gradient, ahead);
    for (; j + 4 * Lanes <= width_; j += 4 * Lanes)
      add<4>(first, count, j, factor, gradient, ahead);
    for (; j + 2 * Lanes <= width_; j += 2 * Lanes)
      add<2>(first, count, j, factor, gradient, ahead);
    if (j < width_) add<1>(first, count, j, factor, gradient, ahead);
  }

 private:
  using V = Vec<Real, Lanes>;

  const T* row(Index i) const { return x_.data<T>() + i * x_.stride; }

  PUFAST_INLINE V read(const T* from, Index j) const {
    if constexpr (Centred) return load<V>(from + j) - load<V>(centre_.data() + j);
    return load<V>(from + j);
  }

  template <int Rows, bool Fused>
  PUFAST_INLINE void dot(const T* first, const Real* coef, double intercept, double* z,
                         Ahead& ahead) const {
    V sums[Rows] = {};
    for (Index j = 0; j < width_; j += Lanes) {
      ahead.fetch(Rows * Lanes * sizeof(T) / (Fused ? 4 : 1));
      const V w = load<V>(coef + j);
      const Index at = std::min(j, last_);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) sums[i] += read(first + i * x_.stride, at) * w;
    }
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) z[i] = sum_lanes(sums[i]) + intercept;
  }

  template <int Vectors>
  PUFAST_INLINE void add(const T* from, Index count, Index j, const Real* factor, double* gradient,
                         Ahead& ahead) const {
    const Index final = std::min(j + (Vectors - 1) * Lanes, last_);
    V sums[Vectors] = {};
    for (Index i = 0; i < count; ++i, from += x_.stride) {
      ahead.fetch(Vectors * Lanes * sizeof(T) / 4);
      const V g = broadcast<V>(factor[i]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        sums[v] += g * read(from, v + 1 < Vectors ? j + v * Lanes : final);
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) add_to(gradient + j + v * Lanes, sums[v]);
  }

  const Matrix& x_;
  Index width_, last_;
  Buffer<Real> centre_;
};

template <class T>
class ColumnMajorBlocks {
 public:
  using Real = double;
  static constexpr bool kPaired = false;

  explicit ColumnMajorBlocks(const Matrix& x) : x_(x) {}
  Index rows() const { return kMaxBlock; }
  Index width() const { return x_.cols; }
  Index slot(Index j) const { return j; }
  Ahead after(Index, Index) const { return {}; }

  template <bool Fused>
  void scores(Index begin, Index count, const double* coef, double intercept, double* z,
              Ahead&) const {
    std::fill_n(z, count, intercept);
    in_groups([&](auto group, Index j) {
      for (Index i = 0; i < count; i += kLanes<double>) {
        V sum = load_some<V>(z + i, count - i);
        for (int k = 0; k < group; ++k) sum += read(begin + i, j + k, count - i) * coef[j + k];
        store_some(z + i, sum, count - i);
      }
    });
  }

  void accumulate(Index begin, Index count, const double* g, double* gradient, Ahead&) const {
    in_groups([&](auto group, Index j) {
      V sums[group] = {};
      for (Index i = 0; i < count; i += kLanes<double>) {
        const V factor = load_some<V>(g + i, count - i);
        for (int k = 0; k < group; ++k) sums[k] += read(begin + i, j + k, count - i) * factor;
      }
      for (int k = 0; k < group; ++k) gradient[j + k] += sum_lanes(sums[k]);
    });
  }

 private:
  using V = Vec<double>;

  PUFAST_INLINE V read(Index i, Index j, Index count) const {
    return load_some<V>(x_.data<T>() + j * x_.stride + i, count) - x_.centre_of(j);
  }

  template <class Body>
  PUFAST_INLINE void in_groups(const Body& body) const {
    Index j = 0;
    for (; j + 4 <= x_.cols; j += 4) body(std::integral_constant<int, 4>{}, j);
    for (; j < x_.cols; ++j) body(std::integral_constant<int, 1>{}, j);
  }

  const Matrix x_;
};

/// In a Wide matrix the coefficients are far larger than the cache, and are prefetched. If Paired,
/// every other slot is free, so that a coefficient can share a cache line with its gradient.
template <class T, bool Wide, bool Paired = false>
class SparseBlocks {
 public:
  using Real = double;
  static constexpr bool kPaired = Paired;

  explicit SparseBlocks(const Matrix& x) : x_(x) {}
  Index rows() const { return 64; }
  Index width() const { return slot(x_.cols); }
  Index slot(Index j) const { return Paired ? 2 * j : j; }
  Ahead after(Index, Index) const { return {}; }

  template <bool Fused>
  void scores(Index begin, Index count, const double* coef, double intercept, double* z,
              Ahead&) const {
    const T* const values = x_.data<T>();
    const std::int32_t* const indices = x_.indices;
    for (Index i = 0; i < count; ++i) {
      Index p = x_.indptr[begin + i];
      const Index end = x_.indptr[begin + i + 1];
      prefetch_next_row(begin + i, coef);
      double even = intercept, odd = 0;
      for (; p + 2 <= end; p += 2) {
        even += values[p] * coef[slot(indices[p])];
        odd += values[p + 1] * coef[slot(indices[p + 1])];
      }
      if (p < end) even += values[p] * coef[slot(indices[p])];
      z[i] = even + odd;
    }
  }

  void accumulate(Index begin, Index count, const double* g, double* gradient, Ahead&) const {
    const T* const values = x_.data<T>();
    const std::int32_t* const indices = x_.indices;
    for (Index i = 0; i < count; ++i) {
      if (!Paired) prefetch_next_row(begin + i, gradient);
      const double factor = g[i];
      const Index end = x_.indptr[begin + i + 1];
      for (Index p = x_.indptr[begin + i]; p < end; ++p) {
        gradient[slot(indices[p])] += factor * values[p];
      }
    }
  }

 private:
  PUFAST_INLINE void prefetch_next_row(Index i, const double* by_column) const {
    if (!Wide || i + 1 >= x_.rows) return;
    for (Index p = x_.indptr[i + 1], end = x_.indptr[i + 2]; p < end; ++p) {
      __builtin_prefetch(by_column + slot(x_.indices[p]), 0, 2);  // into the second level
    }
  }

  const Matrix& x_;
};

/// Calls body with the blocks that suit the matrix.
template <bool Fused, class Body>
void with_blocks(const Context& ctx, const Matrix& x, bool native_precision, const Body& body) {
  with_value_type(x, [&](auto zero) {
    using T = decltype(zero);
    if (x.layout == Layout::sparse) {
      if constexpr (Fused) {
        // Each thread copies the coefficients, which pays if it meets each of them a few times.
        const bool busy = x.stored() > 4.0 * ctx.threads * static_cast<double>(x.cols);
        if (x.cols > 4 * kWide && busy) return body(SparseBlocks<T, true, true>(x));
      }
      return x.cols > kWide ? body(SparseBlocks<T, true>(x)) : body(SparseBlocks<T, false>(x));
    }
    if (x.layout == Layout::column_major) return body(ColumnMajorBlocks<T>(x));
    if (native_precision && !x.centre && x.cols >= kLanes<T>) {
      return body(RowMajorBlocks<T, T, kLanes<T>, false>(x));
    }
    if (x.cols >= kLanes<double>) return body(RowMajorBlocks<T, double, kLanes<double>, true>(x));
    return body(RowMajorBlocks<T, double, 1, true>(x));
  });
}

}  // namespace pufast::PUFAST_ISA
