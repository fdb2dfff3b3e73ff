// One tree's random numbers, and the rows that it draws.
#pragma once

#include <cmath>
#include <vector>

#include "bagged.hpp"
#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

/// SplitMix64.
class Random {
 public:
  Random(std::uint64_t seed, Index tree)
      : state_(scramble(seed + static_cast<std::uint64_t>(tree) * kGolden)) {}

  std::uint64_t next() { return scramble(state_ += kGolden); }
  /// In [0, size), for a size under 2^32.
  Index below(Index size) {
    return static_cast<Index>((next() >> 32) * static_cast<std::uint64_t>(size) >> 32);
  }

 private:
  std::uint64_t state_;
};

using Row = const std::uint8_t*;

/// The rows of a bag that reach a node.
struct Bag {
  Row* positives;
  Row* negatives;
  std::int32_t p, q;  ///< how many of each

  std::int32_t size() const { return p + q; }
};

/// The weight of a side in the parts that a tree trains on.
inline double training_mass(const Side& side, const Plan& plan, Index tree) {
  double mass = 0;
  for (Index part = 0; part < plan.parts; ++part) {
    if (plan.use(tree, part) != kTrains) continue;
    mass += side.mass[side.starts[part + 1]] - side.mass[side.starts[part]];
  }
  return mass;
}

/// Cuts that weight into about `wanted` equal strata, and draws a row from each. So where there
/// are as many strata as equally heavy rows, each row is drawn once.
inline std::vector<Row> draw(const Growth& g, const Side& side, Index tree, double wanted,
                             Random& random) {
  constexpr double kSteps = 1 << 20;
  const double total = training_mass(side, g.plan, tree);
  const double count = std::clamp(std::round(wanted), 1.0, double{Growth::kMostDrawn});
  const auto next_point = [&](std::size_t stratum) {
    const auto step = static_cast<double>(random.next() >> 44);
    return (static_cast<double>(stratum) * kSteps + step) * total / (count * kSteps);
  };
  std::vector<Row> rows;
  rows.reserve(static_cast<std::size_t>(count));
  double before = 0, point = next_point(0);
  for (Index part = 0; part < g.plan.parts; ++part) {
    if (g.plan.use(tree, part) != kTrains) continue;
    const double* const first = side.mass + side.starts[part];
    const double* const last = side.mass + side.starts[part + 1];
    const double mass = *last - *first;
    for (; point < before + mass && static_cast<double>(rows.size()) < count;
         point = next_point(rows.size())) {
      const double target = *first + (point - before), share = (point - before) / mass;
      const double* at = first + static_cast<Index>(share * static_cast<double>(last - first));
      at = std::min(at, last - 1);
      if (at[0] > target || at[1] <= target) at = std::upper_bound(first + 1, last, target) - 1;
      rows.push_back(g.x.row(side.rows[at - side.mass]));
      __builtin_prefetch(rows.back());
    }
    before += mass;
  }
  return rows;
}

}  // namespace pufast::PUFAST_ISA
