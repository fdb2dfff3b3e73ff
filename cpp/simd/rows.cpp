#include "rows.hpp"

#include "simd/math.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

template <class Row>
void terms_of(const RowEvaluation& e, Index begin, Index end) {
  using V = Vec<double>;
  constexpr int kScores = Row::kScores;
  const Objective o = e.objective;
  for (Index i = begin; i < end; i += kLanesOf<V>) {
    const Index count = end - i;
    V z[kScores];
    for (int k = 0; k < kScores; ++k) z[k] = load_some<V>(e.scores + k * e.rows + i, count);
    const V w = e.weight ? load_some<V>(e.weight + i, count) : broadcast<V>(1.0);
    auto t = Row::template at<VectorMath>(o, z, load_some<V>(e.label + i, count));
    const V value = o.mix[0] * t.parts[0] + o.mix[1] * t.parts[1] + o.mix[2] * t.parts[2];
    store_some(e.value + i, w * value, count);
    for (int k = 0; k < kScores; ++k) {
      store_some(e.gradient + k * e.rows + i, w * t.gradient[k], count);
    }
    if constexpr (kScores == 2) {
      if (e.fisher) {  // the curvature is linear in s, so its mean is its value at P(s = 1)
        const V surprise = Row::template at<VectorMath>(o, z, broadcast<V>(1.0)).parts[0];
        t = Row::template at<VectorMath>(o, z, VectorMath::exp(-surprise));
      }
    }
    for (int k = 0; k < curvatures_for(kScores); ++k) {
      store_some(e.curvature + k * e.rows + i, w * t.curvature[k], count);
    }
  }
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Rows<I>::terms(const Context& ctx, const RowEvaluation& e) {
  constexpr Index kBlock = 1 << 14;
  with_objective(e.objective.kind, [&](auto row) {
    parallel_for(ctx, (e.rows + kBlock - 1) / kBlock, [&](Index task) {
      checkpoint();
      terms_of<decltype(row)>(e, task * kBlock, std::min(e.rows, (task + 1) * kBlock));
    });
  });
}

template struct Rows<kIsa>;

}  // namespace pufast
