// The products of lines.hpp for many lines, with one line in each lane of a vector.
#pragma once

#include "simd/lines.hpp"
#include "simd/tile.hpp"

namespace pufast::PUFAST_ISA {

template <int Half, class V, std::size_t... Lane>
PUFAST_INLINE V interleave(V a, V b, std::index_sequence<Lane...>) {
  constexpr int kSize = kLanesOf<V>;
#ifdef __clang__
  return __builtin_shufflevector(a, b, (Half * kSize / 2 + Lane / 2 + Lane % 2 * kSize)...);
#else
  return __builtin_shuffle(a, b,
                           decltype(a < b){Half * kSize / 2 + Lane / 2 + Lane % 2 * kSize...});
#endif
}

/// to[j][i] = from[i][j], converted, for `rows` and `cols` that are multiples of Side.
template <int Side, class From, class To>
void transpose(const From* from, Index from_step, Index rows, Index cols, To* to, Index to_step) {
  using V = Vec<From, Side>;
  for (Index i = 0; i < rows; i += Side) {
    for (Index j = 0; j < cols; j += Side) {
      V square[Side], next[Side];
#pragma GCC unroll 16
      for (int r = 0; r < Side; ++r) square[r] = load<V>(from + (i + r) * from_step + j);
#pragma GCC unroll 4
      for (int round = 1; round < Side; round *= 2) {
#pragma GCC unroll 8
        for (int r = 0; r < Side / 2; ++r) {
          const V a = square[r], b = square[r + Side / 2];
          next[2 * r] = interleave<0>(a, b, std::make_index_sequence<Side>{});
          next[2 * r + 1] = interleave<1>(a, b, std::make_index_sequence<Side>{});
        }
#pragma GCC unroll 16
        for (int r = 0; r < Side; ++r) square[r] = next[r];
      }
#pragma GCC unroll 16
      for (int r = 0; r < Side; ++r) {
        store(to + (j + r) * to_step + i, __builtin_convertvector(square[r], Vec<To, Side>));
      }
    }
  }
}

/// The lines side by side, one in each lane, so that an entry of the matrix meets a vector of them.
/// Coefficients and sums are `depth` rows of `width_` lanes, with the intercept in row `cols`.
template <class Real, int Lanes>
class SideBySide {
 public:
  Index size() const { return depth_ * width_; }

  void read(const double* sums, const std::vector<double*>& out) const {
    for (Index j = 0; j <= x_.cols; ++j, sums += width_) {
      for (std::size_t k = 0; k < out.size(); ++k) out[k][j] = sums[k];
    }
  }

 protected:
  SideBySide(const Matrix& x, const Lines& coef, Index depth)
      : x_(x),
        lines_(static_cast<Index>(coef.size())),
        width_(round_up(lines_, Lanes)),
        depth_(depth),
        coef_(depth_ * width_) {
    for (Index j = 0; j <= x.cols; ++j) {
      Real* const to = &coef_[j * width_];
      for (std::size_t k = 0; k < coef.size(); ++k) to[k] = static_cast<Real>(coef[k][j]);
    }
  }

  template <class Z>
  void to_lines(const Real* by_row, Index count, Z* z, Index step) const {
    constexpr int kSide = std::min(Lanes, kLanes<Z>);
    transpose<kSide>(by_row, width_, round_up(count, kSide), round_up(lines_, kSide), z, step);
  }

  template <class Z>
  void to_rows(const Z* g, Index step, Index count, Real* by_row) const {
    constexpr int kSide = std::min(Lanes, kLanes<Z>);
    transpose<kSide>(g, step, round_up(lines_, kSide), round_up(count, kSide), by_row, width_);
  }

  const Matrix& x_;
  Index lines_, width_, depth_;
  Buffer<Real> coef_;
};

/// Values of type T, multiplied as Real. A block is copied, centred and with a column of ones.
template <class T, class Real>
class DenseLanes : public SideBySide<Real, kLanes<Real>> {
  static constexpr Index kRows = Tile<Real>::kRows;

 public:
  struct Scratch {
    Buffer<Real> block, by_row;
  };

  DenseLanes(const Matrix& x, const Lines& coef)
      : SideBySide<Real, kLanes<Real>>(x, coef, round_up(x.cols + 1, kRows)),
        step_((round_up(this->depth_, kLanes<Real>) / kLanes<Real> | 1) * kLanes<Real>),
        centre_(x.cols) {
    for (Index j = 0; j < x.cols; ++j) centre_[j] = static_cast<Real>(x.centre_of(j));
  }

  Index rows() const { return step_ * Index{sizeof(Real)} > 512 ? 48 : 96; }
  Ahead after(Index, Index) const { return {}; }

  Scratch scratch(double*) const {
    Scratch made{Buffer<Real>(rows() * step_), Buffer<Real>(rows() * this->width_)};
    for (Index i = 0; i < rows(); ++i) made.block[i * step_ + this->x_.cols] = 1;
    return made;
  }

  template <bool Fused, class Z>
  void scores(Scratch& own, Index begin, Index count, Z* z, Ahead&) const {
    const Matrix& x = this->x_;
    const Index width = this->width_;
    stage(begin, count, own.block.data());
    for (Index i = 0; i < count; i += kRows) {
      if (!Fused) fetch(begin + count + i, kRows);
      if (Fused) fetch(begin + count + i / 2, kRows / 2);
      across([&](auto vectors, Index k) {
        const auto tile = multiply_tile<Real, vectors>(x.cols + 1, &own.block[i * step_], 1, step_,
                                                       &this->coef_[k], width);
        each_vector(tile, [&](Index r, Index c, auto v) {
          store(&own.by_row[(i + r) * width + k + c], v);
        });
      });
    }
    this->to_lines(own.by_row.data(), count, z, rows());
  }

  template <class Z>
  void accumulate(Scratch& own, Index begin, Index count, const Z* g, double* sums, Ahead&) const {
    const Index width = this->width_, tiles = this->depth_ / kRows;
    const Index each = (count / 2 + tiles - 1) / tiles;
    this->to_rows(g, rows(), count, own.by_row.data());
    for (Index j = 0; j < this->depth_; j += kRows) {
      fetch(begin + count + count / 2 + j / kRows * each, each);
      across([&](auto vectors, Index k) {
        const auto tile =
            multiply_tile<Real, vectors>(count, &own.block[j], step_, 1, &own.by_row[k], width);
        each_vector(tile,
                    [&](Index r, Index c, auto v) { add_to(sums + (j + r) * width + k + c, v); });
      });
    }
  }

 private:
  void stage(Index begin, Index count, Real* __restrict to) const {
    const Matrix& x = this->x_;
    const Index cols = x.cols;
    const Real* const centre = centre_.data();
    if (x.layout == Layout::column_major) {
      for (Index j = 0; j < cols; ++j) {
        const T* const from = x.data<T>() + j * x.stride + begin;
        for (Index i = 0; i < count; ++i) to[i * step_ + j] = from[i] - centre[j];
      }
      return;
    }
    for (Index i = 0; i < count; ++i, to += step_) {
      const T* const from = x.data<T>() + (begin + i) * x.stride;
      for (Index j = 0; j < cols; ++j) to[j] = from[j] - centre[j];
    }
  }

  /// Rows of the next block: half of them during each product.
  PUFAST_INLINE void fetch(Index first, Index count) const {
    const Matrix& x = this->x_;
    if (x.layout != Layout::row_major) return;
    Ahead(x.data<T>(), first * x.stride, x.cols).fetch_rows(static_cast<std::size_t>(count));
  }

  template <class Body>
  PUFAST_INLINE void across(const Body& body) const {
    Index k = 0;
    for (; k + 2 * kLanes<Real> <= this->width_; k += 2 * kLanes<Real>)
      body(std::integral_constant<int, 2>{}, k);
    if (k < this->width_) body(std::integral_constant<int, 1>{}, k);
  }

  template <int Vectors, class Body>
  PUFAST_INLINE static void each_vector(const Tile<Real, Vectors>& tile, const Body& body) {
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) body(r, v * kLanes<Real>, tile.at[r][v]);
    }
  }

  Index step_;
  Buffer<Real> centre_;
};

template <class T, int Lanes>
class SparseLanes : public SideBySide<double, Lanes> {
  using V = Vec<double, Lanes>;

 public:
  using Scratch = Buffer<double>;

  SparseLanes(const Matrix& x, const Lines& coef)
      : SideBySide<double, Lanes>(x, coef, x.cols + 1) {}

  Index rows() const { return 64; }
  Ahead after(Index, Index) const { return {}; }
  Scratch scratch(double*) const { return Scratch(rows() * this->width_); }

  template <bool Fused>
  void scores(Scratch& by_row, Index begin, Index count, double* z, Ahead&) const {
    const Matrix x = this->x_;
    const Index width = this->width_;
    const T* const values = x.data<T>();
    for (Index k = 0; k < width; k += Lanes) {
      const double* const coef = &this->coef_[k];
      for (Index i = 0; i < count; ++i) {
        Index p = x.indptr[begin + i];
        const Index end = x.indptr[begin + i + 1];
        const auto term = [&](Index at) {
          return double{values[at]} * load<V>(coef + x.indices[at] * width);
        };
        fetch_next_row(begin + i, coef);
        V even = load<V>(coef + x.cols * width), odd{};
        for (; p + 2 <= end; p += 2) even += term(p), odd += term(p + 1);
        if (p < end) even += term(p);
        store(&by_row[i * width + k], even + odd);
      }
    }
    this->to_lines(by_row.data(), count, z, rows());
  }

  void accumulate(Scratch& by_row, Index begin, Index count, const double* g, double* sums,
                  Ahead&) const {
    const Matrix x = this->x_;
    const Index width = this->width_;
    const T* const values = x.data<T>();
    this->to_rows(g, rows(), count, by_row.data());
    for (Index k = 0; k < width; k += Lanes) {
      V total{};
      for (Index i = 0; i < count; ++i) {
        const V factor = load<V>(&by_row[i * width + k]);
        fetch_next_row(begin + i, sums + k);
        total += factor;
        for (Index p = x.indptr[begin + i], end = x.indptr[begin + i + 1]; p < end; ++p) {
          double* const to = sums + x.indices[p] * width + k;
          store(to, load<V>(to) + double{values[p]} * factor);
        }
      }
      add_to(sums + x.cols * width + k, total);
    }
  }

 private:
  PUFAST_INLINE void fetch_next_row(Index i, const double* by_column) const {
    const Matrix& x = this->x_;
    if (this->size() <= 2 * kWide || i + 1 >= x.rows) return;
    for (Index p = x.indptr[i + 1], end = x.indptr[i + 2]; p < end; ++p) {
      __builtin_prefetch(by_column + x.indices[p] * this->width_, 0, 2);
    }
  }
};

/// Calls body with the products that suit the matrix and the number of lines.
template <bool Fused, class Body>
void with_products(const Context& ctx, const Matrix& x, bool native_precision, const Lines& coef,
                   const Body& body) {
  const auto lines = static_cast<int>(std::min<std::size_t>(coef.size(), 64));
  if (x.layout == Layout::sparse && lines > 1) {
    return with_value_type(x, [&](auto zero) {
      using T = decltype(zero);
      if (lines == 2) return body(SparseLanes<T, 2>(x, coef));
      if (lines <= 4) return body(SparseLanes<T, std::min(4, kLanes<double>)>(x, coef));
      return body(SparseLanes<T, kLanes<double>>(x, coef));
    });
  }
  // Along a row, each line pays for a sum across the lanes. Side by side, idle lanes are the cost.
  const bool floats = x.single && native_precision && !x.centre;
  if (x.layout != Layout::sparse &&
      lines > std::max(2, (floats ? kLanes<float> : kLanes<double>) / 2)) {
    if (floats) return body(DenseLanes<float, float>(x, coef));
    return with_value_type(x,
                           [&](auto zero) { body(DenseLanes<decltype(zero), double>(x, coef)); });
  }
  with_blocks<Fused>(ctx, x, native_precision,
                     [&](const auto& blocks) { body(LineByLine(blocks, x.cols, coef)); });
}

}  // namespace pufast::PUFAST_ISA
