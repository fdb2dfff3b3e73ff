// Passes that score a block of rows, apply a step to each row, and add the block to the gradients.
#include <cmath>

#include "passes.hpp"
#include "simd/lanes.hpp"
#include "simd/math.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr double kRowWork = 40;  // what a row objective costs, in multiply-adds

/// The scores of some rows, which a step replaces by their gradients. Lines are `step` apart.
template <class Z>
struct Block {
  Index begin, count;
  Z* z;
  Index step;
};

Index mean_row_length(const Matrix& x) {
  return 1 + static_cast<Index>(x.stored()) / std::max<Index>(x.rows, 1);
}

/// Room for a block's lines, and for those that pad them to whole vectors.
template <class Z>
Buffer<Z> room_for(const Lines& coef, Index rows) {
  return Buffer<Z>(round_up(static_cast<Index>(coef.size()), kLanes<Z>) * rows);
}

template <class Z>
auto objective_in(const Objective& o) {
  if constexpr (std::is_same_v<Z, double>) {
    return o;
  } else {
    const struct {
      Z mix[kParts], smoothing;
    } rounded{{Z(o.mix[0]), Z(o.mix[1]), Z(o.mix[2])}, Z(o.smoothing)};
    return rounded;
  }
}

/// The values as Z: themselves, or a copy in `room`.
template <class Z, class T>
PUFAST_INLINE const Z* as_type(const T* values, Index count, Z* room) {
  if constexpr (std::is_same_v<T, Z>) {
    return values;
  } else {
    Ahead(values, count, count).fetch_rows(1);
    for (Index i = 0; i < count; ++i) room[i] = static_cast<Z>(values[i]);
    return room;
  }
}

template <class Row, class Z>
void objective_step(const Evaluation& e, Index rows, Block<Z> block, double* parts, Ahead& ahead) {
  using V = Vec<Z>;
  const auto objective = objective_in<Z>(e.objective);
  const Index begin = block.begin, count = block.count;
  Z room[2][kMaxBlock];
  const Z* const label =
      e.marks ? as_type(e.marks + begin, count, room[0]) : as_type(e.label + begin, count, room[0]);
  const Z* const weights = e.weight ? as_type(e.weight + begin, count, room[1]) : nullptr;
  [[maybe_unused]] double* const curvature = e.curvature;
  V sums[kParts] = {}, lane{};
  for (int k = 0; k < kLanes<Z>; ++k) lane[k] = static_cast<Z>(k);
  const auto step = [&](Index i, Index left) __attribute__((always_inline)) {
    ahead.fetch_rows(kLanes<Z> / 2);
    V scores[Row::kScores];
    Z* const z = block.z + i;
    for (int k = 0; k < Row::kScores; ++k) scores[k] = load_some<V>(z + k * block.step, left);
    const V ones = lane < static_cast<Z>(left) ? V{} + 1 : V{};
    const V weight = weights ? load_some<V>(weights + i, left) : ones;
    const auto terms =
        Row::template at<VectorMath>(objective, scores, load_some<V>(label + i, left));
    for (int k = 0; k < kParts; ++k) sums[k] += weight * terms.parts[k];
    for (int k = 0; k < Row::kScores; ++k) store(z + k * block.step, weight * terms.gradient[k]);
    if constexpr (std::is_same_v<Z, double>) {
      for (int k = 0; curvature && k < curvatures_for(Row::kScores); ++k) {
        store_some(curvature + k * rows + begin + i, weight * terms.curvature[k], left);
      }
    }
  };
  Index i = 0;
  for (; i + kLanes<Z> <= count; i += kLanes<Z>) step(i, kLanes<Z>);
  if (i < count) step(i, count - i);
  for (int k = 0; k < kParts; ++k) parts[k] += sum_lanes(sums[k]);
}

void product_step(const HessianProduct& p, Index rows, Block<double> block, Ahead& ahead) {
  ahead.fetch_rows(static_cast<std::size_t>(block.count / 2));
  const double* const zz = p.curvature + block.begin;
  double* const z = block.z;
  if (p.n_scores == 1) {
    for (Index i = 0; i < block.count; ++i) z[i] *= zz[i];
    return;
  }
  const double *const zu = zz + rows, *const uu = zu + rows;
  double* const u = z + block.step;
  for (Index i = 0; i < block.count; ++i) {
    const double first = z[i], second = u[i];
    z[i] = zz[i] * first + zu[i] * second;
    u[i] = zu[i] * first + uu[i] * second;
  }
}

/// Every problem's step on a block. Only the first fetches ahead.
[[gnu::noinline]] void step_all(const Batch& batch, Index rows, Block<double> block, double* parts,
                                Ahead& ahead) {
  Ahead idle, *fetching = &ahead;
  for (const Evaluation& e : batch.evaluations) {
    with_objective(e.objective.kind, [&](auto row) {
      objective_step<decltype(row)>(e, rows, block, parts, *std::exchange(fetching, &idle));
      block.z += decltype(row)::kScores * block.step;
    });
    parts += kParts;
  }
  for (const HessianProduct& p : batch.products) {
    product_step(p, rows, block, *std::exchange(fetching, &idle));
    block.z += p.n_scores * block.step;
  }
}

[[gnu::noinline]] void step_all(const Batch& batch, Index rows, Block<float> block, double* parts,
                                Ahead& ahead) {
  for (const Evaluation& e : batch.evaluations) {
    objective_step<MarginRisk<LogisticLoss>>(e, rows, block, parts, ahead);
    block.z += block.step, parts += kParts;
  }
}

/// Whether the steps may be taken in floats. With many problems they are half of the work.
bool suits_floats(const Batch& batch) {
  const auto suits = [](const Evaluation& e) {
    const bool logistic = with_objective(e.objective.kind, [](auto row) {
      return std::is_same_v<decltype(row), MarginRisk<LogisticLoss>>;
    });
    // A weight, and the mix that undoes it, may lie beyond the range of floats.
    double largest = 0;
    for (const double mix : e.objective.mix) largest = std::max(largest, std::abs(mix));
    return logistic && !e.curvature && largest > 1e-20 && largest < 1e20;
  };
  return batch.products.empty() &&
         std::all_of(batch.evaluations.begin(), batch.evaluations.end(), suits);
}

template <class Z, class Products>
void fused_pass(const Context& ctx, const Matrix& x, const Batch& batch, const Products& products,
                const Lines& coef, const std::vector<double*>& out) {
  const auto lines = static_cast<Index>(coef.size());
  const Index block = products.rows(), length = lines * mean_row_length(x);
  const Index first_part = products.size();
  const Index size = first_part + kParts * static_cast<Index>(batch.evaluations.size());
  const double work = x.stored() + kRowWork * static_cast<double>(x.rows);
  const Split split(ctx, x.rows, static_cast<double>(lines) * work, static_cast<double>(first_part),
                    block);

  const auto total = sum_over_rows(ctx, split, size, [&](Index begin, Index end, double* sums) {
    auto scratch = products.scratch(sums);
    const Buffer<Z> z = room_for<Z>(coef, block);
    Pacer pacer;
    for (; begin < end; begin += block) {
      const Index count = std::min(block, end - begin);
      Ahead ahead = products.after(begin, count);
      products.template scores<true>(scratch, begin, count, z.data(), ahead);
      step_all(batch, x.rows, Block<Z>{begin, count, z.data(), block}, sums + first_part, ahead);
      products.accumulate(scratch, begin, count, z.data(), sums, ahead);
      pacer.count(count * length);
    }
  });

  products.read(total.data(), out);
  const double* parts = total.data() + first_part;
  for (const auto& e : batch.evaluations) {
    std::copy_n(std::exchange(parts, parts + kParts), kParts, e.parts);
  }
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Passes<I>::scores(const Context& ctx, const Matrix& x, Index lines, const double* coef,
                       double* out) {
  Lines each;
  for (Index k = 0; k < lines; ++k) each.push_back(coef + k * (x.cols + 1));
  if (each.empty()) return;
  with_products<false>(ctx, x, false, each, [&](const auto& products) {
    const Index block = products.rows(), length = lines * mean_row_length(x);
    const Split split(ctx, x.rows, static_cast<double>(lines) * x.stored(), 0, block);
    parallel_for(ctx, split.tasks(), [&](Index task) {
      auto scratch = products.scratch(nullptr);
      const Buffer<double> z = room_for<double>(each, block);
      Pacer pacer;
      for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += block) {
        const Index count = std::min(block, end - begin);
        Ahead ahead = products.after(begin, count);
        products.template scores<false>(scratch, begin, count, z.data(), ahead);
        for (Index k = 0; k < lines; ++k)
          std::copy_n(&z[k * block], count, out + k * x.rows + begin);
        pacer.count(count * length);
      }
    });
  });
}

template <Isa I>
void Passes<I>::together(const Context& ctx, const Matrix& x, const Batch& batch) {
  Lines coef;
  std::vector<double*> out;
  const auto add = [&](int n_scores, const double* from, double* to) {
    for (int k = 0; k < n_scores; ++k) {
      coef.push_back(from + k * (x.cols + 1));
      out.push_back(to + k * (x.cols + 1));
    }
  };
  for (const auto& e : batch.evaluations) add(scores_for(e.objective.kind), e.coef, e.gradient);
  for (const auto& p : batch.products) add(p.n_scores, p.vector, p.out);
  if (coef.empty()) return;

  with_products<true>(ctx, x, batch.native_precision, coef, [&](const auto& products) {
    if constexpr (std::is_same_v<decltype(products), const DenseLanes<float, float>&>) {
      if (suits_floats(batch)) return fused_pass<float>(ctx, x, batch, products, coef, out);
    }
    fused_pass<double>(ctx, x, batch, products, coef, out);
  });
}

template struct Passes<kIsa>;

}  // namespace pufast
