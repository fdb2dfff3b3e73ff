// The exponents -gamma |x - y|^2 of an RBF kernel, a strip at a time.
//
// Expanding the square about the mean of y turns the work into a matrix product, but rounding then
// grows with gamma |y - mean|^2. So a row of y that is too far out for float is redone in double,
// and one too far out for double is redone by subtraction.
#pragma once

#include <cmath>
#include <numeric>

#include "simd/columns.hpp"
#include "simd/reduce.hpp"
#include "simd/tile.hpp"

namespace pufast::PUFAST_ISA {

constexpr Index kStripRows = Tile<double>::kRows, kStripCols = 256;

/// Rows [row, row + rows) of x against places [place, place + cols) of a list of y's rows. Up to
/// the next whole tile, the padding holds exponents too, of no meaning.
template <class Real>
struct Strip {
  Index row, rows, place, cols;
  alignas(64) Real at[kStripRows][kStripCols];
};

/// The exponents against some rows of y: by expansion, or by subtraction if Direct.
template <class Real_, bool Direct>
class Exponents {
 public:
  using Real = Real_;

  Exponents(const Pairs& pairs, std::vector<Index> rows)
      : pairs_(pairs),
        rows_(std::move(rows)),
        columns_(pairs, rows_),
        depth_(columns_.depth()),
        padded_(round_up(depth_, kLanes<double>)),
        width_(round_up(size(), kCols)),
        centre_(padded_),
        factor_(padded_),
        panels_(width_ * depth_),
        norms_(width_) {
    const Buffer<double> common(padded_);
    if constexpr (!Direct) {
      const double share = 1.0 / static_cast<double>(size());
      for (Index row : rows_) {
        columns_.split(pairs.y, row, common.data());
        for (Index k = 0; k < depth_; ++k) centre_[k] += share * common[k];
      }
      const double root = std::sqrt(2.0) * std::sqrt(pairs.gamma);
      for (Index k = 0; k < depth_; ++k) factor_[k] = root * columns_.common_scale()[k];
    }
    for (Index j = 0; j < size(); ++j) {
      const double norm = prepare(columns_.split(pairs.y, rows_[j], common.data()), common.data());
      const bool kept = Direct || norm <= kReach;
      if (!kept) left_out_.push_back(rows_[j]);
      norms_[j] = kept ? static_cast<Real>(norm) : kHuge;
      Real* const to = panels_.data() + j / kCols * kCols * depth_ + j % kCols;
      for (Index k = 0; kept && k < depth_; ++k) to[k * kCols] = static_cast<Real>(common[k]);
    }
  }

  Index size() const { return static_cast<Index>(rows_.size()); }
  const Index* rows() const { return rows_.data(); }
  /// The rows that need more precision. Here, their kernel comes out as 0.
  const std::vector<Index>& left_out() const { return left_out_; }

  Split split(const Context& ctx, double setup = 0) const {
    const double work = static_cast<double>(pairs_.x.rows) * static_cast<double>(row_work());
    return Split(ctx, pairs_.x.rows, work, setup, kStripRows);
  }

  /// Calls take(strip) for strips that cover rows [begin, end) of x, each row's from left to right.
  template <class Take>
  void sweep(Index begin, Index end, const Take& take) const {
    // A strip's share of y stays in cache for a block of x, whose rare products must be stored.
    const Index cross_width = columns_.has_postings() ? width_ : 0;
    const Index tiles = std::clamp<Index>(8192 / (cross_width + 1), 1, 24);
    const Index cached = std::clamp(65536 / (depth_ + 1) / kCols * kCols, kCols, kStripCols);
    const Index height = std::min(tiles * kStripRows, round_up(end - begin, kStripRows));
    const Block block{Buffer<Real>(height * depth_), Buffer<Real>(height),
                      Buffer<Real>(height * cross_width), Buffer<double>(padded_)};
    Strip<Real> strip;
    Pacer pacer;
    for (; begin < end; begin += height) {
      const Index count = std::min(height, end - begin);
      std::fill_n(block.cross.data(), count * cross_width, Real{0});
      for (Index r = 0; r < count; ++r) stage(block, r, begin + r);
      pacer.count(count * (pairs_.x.layout == Layout::sparse ? 64 : pairs_.x.cols));
      for (strip.place = 0; strip.place < size(); strip.place += cached) {
        strip.cols = std::min(cached, size() - strip.place);
        for (Index r = 0; r < count; r += kStripRows) {
          strip.row = begin + r;
          strip.rows = std::min(kStripRows, count - r);
          if constexpr (Direct) {
            subtract(block, r, strip);
          } else {
            expand(block, r, strip);
          }
          take(strip);
          pacer.count(strip.cols * (depth_ + 16));
        }
      }
    }
  }

 private:
  using V = Vec<Real>;
  static constexpr Index kCols = Tile<Real>::kCols;
  static constexpr double kReach = std::is_same_v<Real, float> ? 32 : 2048;
  static constexpr Real kHuge = static_cast<Real>(1e30);

  struct Block {
    Buffer<Real> values, norms, cross;
    Buffer<double> common;
  };

  Index row_work() const { return width_ * (depth_ + 16) / 8 + 4 * depth_; }

  /// Direct: returns the rare columns' squared norm as it is. Otherwise centres and scales the
  /// common ones so that their products are 2 gamma x.y, and returns gamma |x|^2.
  double prepare(double rare_norm, double* common) const {
    if constexpr (Direct) return rare_norm;
    using D = Vec<double>;
    D sum{};
    for (Index k = 0; k < padded_; k += kLanes<double>) {
      const D value = (load<D>(common + k) - load<D>(&centre_[k])) * load<D>(&factor_[k]);
      store(common + k, value);
      sum += value * value;
    }
    return sum_lanes(sum) / 2 + pairs_.gamma * rare_norm;
  }

  void stage(const Block& block, Index r, Index row) const {
    Real* const cross = columns_.has_postings() ? &block.cross[r * width_] : nullptr;
    const double factor = Direct ? 2 : 2 * pairs_.gamma;
    const double rare_norm =
        columns_.split(pairs_.x, row, block.common.data(), [&](Index j, double xy) {
          // The bound keeps an infinity from meeting the huge norm that stands for one.
          cross[j] +=
              static_cast<Real>(Direct ? factor * xy : std::clamp(factor * xy, -1e18, 1e18));
        });
    const double norm = prepare(rare_norm, block.common.data());
    const bool finite = Direct || norm < 1e20;
    block.norms[r] = finite ? static_cast<Real>(norm) : kHuge;
    Real* const to = &block.values[(r - r % kStripRows) * depth_ + r % kStripRows];
    if (!finite) std::fill_n(block.common.data(), padded_, 0.0);
    for (Index k = 0; k < depth_; ++k) to[k * kStripRows] = static_cast<Real>(block.common[k]);
  }

  // Inlined in a caller, the tile may no longer have the registers to itself.
  [[gnu::noinline]] void expand(const Block& block, Index r, Strip<Real>& strip) const {
    const Index depth = depth_, width = width_, place = strip.place, cols = strip.cols;
    const Real *const a = &block.values[r * depth], *const own = &block.norms[r];
    const Real *const b = &panels_[place * depth], *const norms = &norms_[place];
    for (Index c = 0; c < cols; c += kCols) {
      const auto tile = multiply_tile(depth, a, kStripRows, 1, b + c * depth, kCols);
#pragma GCC unroll 6
      for (Index i = 0; i < kStripRows; ++i) {
#pragma GCC unroll 2
        for (Index v = 0; v < 2; ++v) {
          const Index at = c + v * kLanes<Real>;
          store(&strip.at[i][at], tile.at[i][v] - load<V>(norms + at) - own[i]);
        }
      }
    }
    for (Index i = 0; columns_.has_postings() && i < strip.rows; ++i) {
      const Real* const cross = &block.cross[(r + i) * width + place];
      for (Index c = 0; c < cols; c += kLanes<Real>) {
        store(&strip.at[i][c], load<V>(&strip.at[i][c]) + load<V>(cross + c));
      }
    }
  }

  void subtract(const Block& block, Index r, Strip<Real>& strip) const {
    const Real* const a = &block.values[r * depth_];
    const double* const scale = columns_.common_scale();
    for (Index c = 0; c < round_up(strip.cols, kCols); c += kLanes<Real>) {
      const Real* const b = &panels_[(strip.place + c / kCols * kCols) * depth_ + c % kCols];
      V sums[kStripRows] = {};
      for (Index k = 0; k < depth_; ++k) {
        const V other = load<V>(b + k * kCols);
#pragma GCC unroll 6
        for (Index i = 0; i < kStripRows; ++i) {
          const V difference = (other - a[k * kStripRows + i]) * scale[k];
          sums[i] += difference * difference;
        }
      }
#pragma GCC unroll 6
      for (Index i = 0; i < kStripRows; ++i) store(&strip.at[i][c], sums[i] * -pairs_.gamma);
    }
    if (pairs_.y.layout != Layout::sparse) return;
    for (Index i = 0; i < strip.rows; ++i) {
      for (Index c = 0, j = strip.place; c < strip.cols; ++c, ++j) {
        const double both = block.norms[r + i] + norms_[j];
        double rare = both - (columns_.has_postings() ? block.cross[(r + i) * width_ + j] : 0);
        if (!(rare >= 1e-3 * both)) {
          rare = columns_.rare_distance(pairs_.x, strip.row + i, pairs_.y, rows_[j]);
        }
        strip.at[i][c] -= pairs_.gamma * rare;
      }
    }
  }

  const Pairs& pairs_;
  std::vector<Index> rows_, left_out_;
  Columns columns_;
  Index depth_, padded_, width_;
  Buffer<double> centre_, factor_;
  Buffer<Real> panels_, norms_;
};

inline std::vector<Index> all_rows(const Matrix& x) {
  std::vector<Index> rows(static_cast<std::size_t>(x.rows));
  std::iota(rows.begin(), rows.end(), Index{0});
  return rows;
}

/// Calls body(exponents) with ever more precise ones, until every row of y has been kept by one.
template <class Body>
void with_exponents(const Pairs& pairs, const Body& body) {
  std::vector<Index> rows = all_rows(pairs.y);
  const auto attempt = [&](const auto& exponents) {
    rows = exponents.left_out();
    if (static_cast<Index>(rows.size()) < exponents.size()) body(exponents);
  };
  if (pairs.single && !rows.empty()) attempt(Exponents<float, false>(pairs, rows));
  if (!rows.empty()) attempt(Exponents<double, false>(pairs, rows));
  if (!rows.empty()) attempt(Exponents<double, true>(pairs, rows));
}

}  // namespace pufast::PUFAST_ISA
