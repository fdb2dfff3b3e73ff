// Sums over rows that do not depend on which thread ran which task.
#pragma once

#include <vector>

#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

/// Calls body(begin, end, sums) for each task, with `size` zeroed sums of its own, and returns
/// their totals.
template <class Body>
Buffer<double> sum_over_rows(const Context& ctx, const Split& split, Index size, const Body& body) {
  std::vector<Buffer<double>> sums(static_cast<std::size_t>(split.tasks()));
  parallel_for(ctx, split.tasks(), [&](Index task) {
    auto& own = sums[static_cast<std::size_t>(task)];
    own = Buffer<double>(size);
    body(split.begin(task), split.end(task), own.data());
  });
  double* const total = sums[0].data();
  const Split slices(ctx, size, static_cast<double>(size * (split.tasks() - 1)));
  parallel_for(ctx, split.tasks() > 1 ? slices.tasks() : 0, [&](Index slice) {
    const Index begin = slices.begin(slice), end = slices.end(slice);
    for (std::size_t task = 1; task < sums.size(); ++task) {
      const double* const own = sums[task].data();
      for (Index j = begin; j < end; ++j) total[j] += own[j];
    }
  });
  return std::move(sums[0]);
}

/// Calls checkpoint() once enough work has been counted to make its cost negligible.
class Pacer {
 public:
  void count(Index work) {
    if ((work_ += work) < (1 << 18)) return;
    work_ = 0;
    checkpoint();
  }

 private:
  Index work_ = 0;
};

}  // namespace pufast::PUFAST_ISA
