// Passes that score a block of rows, apply a step to each row, and add the block to a gradient.
#include <functional>

#include "passes.hpp"
#include "simd/blocks.hpp"
#include "simd/math.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

using V = Vec<double>;
using Block = double[kMaxScores][kMaxBlock];

/// Replaces the scores of rows [begin, begin + count) by their gradients, and adds to `parts`.
using RowStep = std::function<void(Index begin, Index count, Block& z, double* parts, Ahead&)>;

constexpr double kRowWork = 40;  // what a row objective costs, in multiply-adds

/// Copies the coefficients to their slots.
template <class Blocks>
void arrange(const Blocks& blocks, Index cols, int n_scores, const double* coef,
             typename Blocks::Real* slots) {
  for (int k = 0; k < n_scores; ++k, coef += cols + 1) {
    for (Index j = 0; j < cols; ++j) {
      slots[k * blocks.width() + blocks.slot(j)] = static_cast<typename Blocks::Real>(coef[j]);
    }
  }
}

Index mean_row_length(const Matrix& x) {
  return 1 + static_cast<Index>(x.stored()) / std::max<Index>(x.rows, 1);
}

void fused_pass(const Context& ctx, const Matrix& x, bool native_precision, int n_scores,
                const double* coef, const RowStep& step, double* parts, double* gradient) {
  with_blocks<true>(ctx, x, native_precision, [&](const auto& blocks) {
    using Blocks = std::decay_t<decltype(blocks)>;
    const Index width = blocks.width(), block = blocks.rows(), length = mean_row_length(x);
    const Buffer<typename Blocks::Real> shared(Blocks::kPaired ? 0 : n_scores * width);
    if (!Blocks::kPaired) arrange(blocks, x.cols, n_scores, coef, shared.data());
    const Index intercepts = n_scores * width, first_part = intercepts + n_scores;
    const Split split(ctx, x.rows, n_scores * (x.stored() + kRowWork * static_cast<double>(x.rows)),
                      static_cast<double>(first_part), block);

    const auto total =
        sum_over_rows(ctx, split, first_part + kParts, [&](Index begin, Index end, double* sums) {
          auto* slots = shared.data();
          if constexpr (Blocks::kPaired) arrange(blocks, x.cols, n_scores, coef, slots = sums + 1);
          alignas(64) Block z = {};
          Pacer pacer;
          for (; begin < end; begin += block) {
            const Index count = std::min(block, end - begin);
            Ahead ahead = blocks.after(begin, count);
            for (int k = 0; k < n_scores; ++k) {
              const double intercept = coef[k * (x.cols + 1) + x.cols];
              blocks.template scores<true>(begin, count, slots + k * width, intercept, z[k], ahead);
            }
            step(begin, count, z, sums + first_part, ahead);
            for (int k = 0; k < n_scores; ++k) {
              blocks.accumulate(begin, count, z[k], sums + k * width, ahead);
              V sum{};
              for (Index i = 0; i < count; i += kLanes<double>)
                sum += load_some<V>(z[k] + i, count - i);
              sums[intercepts + k] += sum_lanes(sum);
            }
            pacer.count(count * length);
          }
        });

    for (int k = 0; k < n_scores; ++k, gradient += x.cols + 1) {
      for (Index j = 0; j < x.cols; ++j) gradient[j] = total[k * width + blocks.slot(j)];
      gradient[x.cols] = total[intercepts + k];
    }
    if (parts) std::copy_n(total.data() + first_part, kParts, parts);
  });
}

template <class Row>
void objective_step(const Evaluation& e, Index rows, Index begin, Index count, Block& z,
                    double* parts, Ahead& ahead) {
  constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  const Objective objective = e.objective;
  const double *const label = e.label + begin, *const weights = e.weight;
  double* const curvature = e.curvature;
  V sums[kParts] = {};
  const auto step = [&](Index i, Index left) __attribute__((always_inline)) {
    ahead.fetch_rows(kLanes<double> / 2);
    V scores[Row::kScores];
    for (int k = 0; k < Row::kScores; ++k) scores[k] = load_some<V>(z[k] + i, left);
    const V weight = load_some<V>(weights ? weights + begin + i : kOnes, left);
    const auto terms =
        Row::template at<VectorMath>(objective, scores, load_some<V>(label + i, left));
    for (int k = 0; k < kParts; ++k) sums[k] += weight * terms.parts[k];
    for (int k = 0; k < Row::kScores; ++k) store(z[k] + i, weight * terms.gradient[k]);
    for (int k = 0; curvature && k < curvatures_for(Row::kScores); ++k) {
      store_some(curvature + k * rows + begin + i, weight * terms.curvature[k], left);
    }
  };
  Index i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) step(i, kLanes<double>);
  if (i < count) step(i, count - i);
  for (int k = 0; k < kParts; ++k) parts[k] += sum_lanes(sums[k]);
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Passes<I>::scores(const Context& ctx, const Matrix& x, const double* coef, double* out) {
  with_blocks<false>(ctx, x, false, [&](const auto& blocks) {
    const Buffer<typename std::decay_t<decltype(blocks)>::Real> slots(blocks.width());
    arrange(blocks, x.cols, 1, coef, slots.data());
    const Index block = blocks.rows(), length = mean_row_length(x);
    const double intercept = coef[x.cols];
    const Split split(ctx, x.rows, x.stored(), 0, block);
    parallel_for(ctx, split.tasks(), [&](Index task) {
      Pacer pacer;
      for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += block) {
        const Index count = std::min(block, end - begin);
        Ahead ahead = blocks.after(begin, count);
        blocks.template scores<false>(begin, count, slots.data(), intercept, out + begin, ahead);
        pacer.count(count * length);
      }
    });
  });
}

template <Isa I>
void Passes<I>::evaluate(const Context& ctx, const Matrix& x, const Evaluation& e) {
  const RowStep step = with_objective(e.objective.kind, [&](auto row) -> RowStep {
    return [&](Index begin, Index count, Block& z, double* parts, Ahead& ahead) {
      objective_step<decltype(row)>(e, x.rows, begin, count, z, parts, ahead);
    };
  });
  fused_pass(ctx, x, e.native_precision, scores_for(e.objective.kind), e.coef, step, e.parts,
             e.gradient);
}

template <Isa I>
void Passes<I>::hessian_product(const Context& ctx, const Matrix& x, int n_scores,
                                const double* curvature, const double* vector, double* out) {
  const auto step = [&](Index begin, Index count, Block& z, double*, Ahead& ahead) {
    ahead.fetch_rows(static_cast<std::size_t>(count / 2));
    const double* const zz = curvature + begin;
    if (n_scores == 1) {
      for (Index i = 0; i < count; ++i) z[0][i] *= zz[i];
      return;
    }
    const double *const zu = zz + x.rows, *const uu = zu + x.rows;
    for (Index i = 0; i < count; ++i) {
      const double first = z[0][i], second = z[1][i];
      z[0][i] = zz[i] * first + zu[i] * second;
      z[1][i] = zu[i] * first + uu[i] * second;
    }
  };
  fused_pass(ctx, x, false, n_scores, vector, step, nullptr, out);
}

template struct Passes<kIsa>;

}  // namespace pufast
