// The two products of a fused pass for several lines of coefficients, over one block of rows.
//
// Whatever the class, a block's scores and row gradients are handed over line after
// line, rows() apart. A task keeps its own Scratch, and its own `size()` sums.
#pragma once

#include <vector>

#include "simd/blocks.hpp"

namespace pufast::PUFAST_ISA {

/// Each has cols + 1 entries, the intercept last.
using Lines = std::vector<const double*>;

/// One line after another, while the block is in cache. The vectors run along a row.
template <class Blocks>
class LineByLine {
 public:
  using Real = typename Blocks::Real;
  using Scratch = Real*;

  LineByLine(const Blocks& blocks, Index cols, const Lines& coef)
      : blocks_(blocks),
        coef_(coef),
        cols_(cols),
        lines_(static_cast<Index>(coef.size())),
        width_(blocks.width()),
        shared_(Blocks::kPaired ? 0 : lines_ * width_) {
    if (!Blocks::kPaired) arrange(shared_.data());
  }

  Index rows() const { return blocks_.rows(); }
  Index size() const { return lines_ * (width_ + 1); }
  Ahead after(Index begin, Index count) const { return blocks_.after(begin, count); }

  Scratch scratch([[maybe_unused]] double* sums) const {
    if constexpr (Blocks::kPaired) return arrange(sums + 1), sums + 1;
    return shared_.data();
  }

  template <bool Fused>
  void scores(Scratch slots, Index begin, Index count, double* z, Ahead& ahead) const {
    each_line(ahead, [&](Index k, Ahead& own) {
      const double intercept = coef_[static_cast<std::size_t>(k)][cols_];
      blocks_.template scores<Fused>(begin, count, slots + k * width_, intercept, z + k * rows(),
                                     own);
    });
  }

  void accumulate(Scratch, Index begin, Index count, const double* g, double* sums,
                  Ahead& ahead) const {
    each_line(ahead, [&](Index k, Ahead& own) {
      const double* const line = g + k * rows();
      blocks_.accumulate(begin, count, line, sums + k * width_, own);
      Vec<double> sum{};
      for (Index i = 0; i < count; i += kLanes<double>)
        sum += load_some<Vec<double>>(line + i, count - i);
      sums[lines_ * width_ + k] += sum_lanes(sum);
    });
  }

  void read(const double* sums, const std::vector<double*>& out) const {
    for (Index k = 0; k < lines_; ++k) {
      double* const to = out[static_cast<std::size_t>(k)];
      for (Index j = 0; j < cols_; ++j) to[j] = sums[k * width_ + blocks_.slot(j)];
      to[cols_] = sums[lines_ * width_ + k];
    }
  }

 private:
  void arrange(Real* slots) const {
    for (const double* const line : coef_) {
      for (Index j = 0; j < cols_; ++j) slots[blocks_.slot(j)] = static_cast<Real>(line[j]);
      slots += width_;
    }
  }

  /// Every line fetches the same stretch ahead.
  template <class Body>
  PUFAST_INLINE void each_line(Ahead& ahead, const Body& body) const {
    const Ahead start = ahead;
    for (Index k = 0; k < lines_; ++k) body(k, ahead = start);
  }

  const Blocks& blocks_;
  const Lines& coef_;
  Index cols_, lines_, width_;
  Buffer<Real> shared_;
};

}  // namespace pufast::PUFAST_ISA
