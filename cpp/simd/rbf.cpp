// What becomes of each strip of exponents: it is stored, or summed along one of its sides.
#include "simd/exponents.hpp"
#include "simd/math.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

PUFAST_INLINE Vec<double> exponential(Vec<double> x) { return VectorMath::exp(x); }

/// As VectorMath::exp in two thirds of the operations, because it may err as much as x's own
/// rounding does. The polynomial is the minimax fit to 2^r on [-1/2, 1/2], right to 1e-7.
PUFAST_INLINE Vec<float> exponential(Vec<float> x) {
  using V = Vec<float>;
  using Bits = Vec<std::uint32_t>;
  constexpr float kLog2e = 1.44269504f, kRound = 0x1.8p23f;
  const V shifted = x * kLog2e + kRound, r = x * kLog2e - (shifted - kRound);
  const V high = (r * 0.0013264731f + 0.00967151276f) * r + 0.0555073373f;
  const V power = ((high * r + 0.240222421f) * r + 0.693146978f) * r + 1.0f;
  return x < -86.0f ? V{} : bit_cast<V>(bit_cast<Bits>(power) + (bit_cast<Bits>(shifted) << 23));
}

/// Rounding can put an exponent just above 0, and so the result just above 1.
template <class Real>
PUFAST_INLINE Vec<Real> kernel_at(const Real* exponents) {
  return exponential(load<Vec<Real>>(exponents));
}

template <class Source, class Take>
void sweep_all(const Context& ctx, const Source& exponents, const Take& take) {
  const Split split = exponents.split(ctx);
  parallel_for(ctx, split.tasks(),
               [&](Index task) { exponents.sweep(split.begin(task), split.end(task), take); });
}

template <class Source, class Out>
void store_kernel(const Context& ctx, const Source& exponents, Index width, Out* out) {
  using Real = typename Source::Real;
  const bool whole = exponents.size() == width;
  sweep_all(ctx, exponents, [&](Strip<Real>& strip) {
    const Index cols = strip.cols;
    for (Index i = 0; i < strip.rows; ++i) {
      Real* const from = strip.at[i];
      Out* const to = out + (strip.row + i) * width;
#pragma GCC unroll 4
      for (Index c = 0; c < cols; c += kLanes<Real>) {
        const auto kernel = kernel_at(from + c);
        store(from + c, kernel < 1 ? kernel : broadcast<Vec<Real>>(1));
      }
      if (whole) {
        std::copy_n(from, cols, to + strip.place);
      } else {
        const Index* const columns = exponents.rows() + strip.place;
        for (Index c = 0; c < cols; ++c) to[columns[c]] = static_cast<Out>(from[c]);
      }
    }
  });
}

/// Weights are divided by `unit` while they are floats, whose range is short.
template <class Source>
void add_row_sums(const Context& ctx, const Source& exponents, const double* weights, double unit,
                  double* out) {
  using Real = typename Source::Real;
  using V = Vec<Real>;
  const Buffer<Real> listed(round_up(exponents.size(), kLanes<Real>));
  for (Index j = 0; j < exponents.size(); ++j) {
    listed[j] = static_cast<Real>(weights[exponents.rows()[j]] / unit);
  }
  sweep_all(ctx, exponents, [&](const Strip<Real>& strip) {
    V sums[kStripRows] = {};
    for (Index c = 0; c < strip.cols; c += kLanes<Real>) {
      const V weight = load<V>(&listed[strip.place + c]);
#pragma GCC unroll 6
      for (Index i = 0; i < kStripRows; ++i) sums[i] += weight * kernel_at(&strip.at[i][c]);
    }
    for (Index i = 0; i < strip.rows; ++i) out[strip.row + i] += unit * sum_lanes(sums[i]);
  });
}

template <class Source>
void add_column_sums(const Context& ctx, const Source& exponents, const double* weights,
                     double unit, double* out) {
  using Real = typename Source::Real;
  const Index width = round_up(exponents.size(), kLanes<Real>);
  const Split split = exponents.split(ctx, static_cast<double>(width));
  const auto total = sum_over_rows(ctx, split, width, [&](Index begin, Index end, double* sums) {
    exponents.sweep(begin, end, [&](const Strip<Real>& strip) {
      Real weight[kStripRows] = {};
      for (Index i = 0; i < strip.rows; ++i) {
        weight[i] = static_cast<Real>(weights[strip.row + i] / unit);
      }
      for (Index c = 0; c < strip.cols; c += kLanes<Real>) {
        Vec<Real> sum{};
#pragma GCC unroll 6
        for (Index i = 0; i < kStripRows; ++i) sum += weight[i] * kernel_at(&strip.at[i][c]);
        add_to(sums + strip.place + c, sum);
      }
    });
  });
  for (Index j = 0; j < exponents.size(); ++j) out[exponents.rows()[j]] += unit * total[j];
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Kernels<I>::distances(const Context& ctx, const Pairs& pairs, double* out) {
  Pairs plain = pairs;
  plain.gamma = 1;
  sweep_all(ctx, Exponents<double, true>(plain, all_rows(pairs.y)),
            [&](const Strip<double>& strip) {
              for (Index i = 0; i < strip.rows; ++i) {
                double* const to = out + (strip.row + i) * pairs.y.rows + strip.place;
                for (Index c = 0; c < strip.cols; ++c) to[c] = std::abs(strip.at[i][c]);
              }
            });
}

template <Isa I>
void Kernels<I>::rbf(const Context& ctx, const Pairs& pairs, void* out) {
  with_exponents(pairs, [&](const auto& exponents) {
    if (pairs.single) {
      store_kernel(ctx, exponents, pairs.y.rows, static_cast<float*>(out));
    } else {
      store_kernel(ctx, exponents, pairs.y.rows, static_cast<double*>(out));
    }
  });
}

template <Isa I>
void Kernels<I>::matvec(const Context& ctx, const Pairs& pairs, const double* weights,
                        double* out) {
  std::fill_n(out, pairs.x.rows, 0.0);
  double unit = 0;
  for (Index j = 0; j < pairs.y.rows; ++j) unit = std::max(unit, std::abs(weights[j]));
  if (unit == 0) return;
  if (pairs.y.rows <= std::max<Index>(2 * pairs.x.rows, 4096)) {
    with_exponents(pairs, [&](const auto& e) { add_row_sums(ctx, e, weights, unit, out); });
  } else {
    Pairs swapped = pairs;
    std::swap(swapped.x, swapped.y);
    with_exponents(swapped, [&](const auto& e) { add_column_sums(ctx, e, weights, unit, out); });
  }
}

template struct Kernels<kIsa>;

}  // namespace pufast
