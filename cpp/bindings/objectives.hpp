// Row objectives by name, for the bindings of both the CPU and the CUDA kernels.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

#include "../objectives.hpp"

namespace pufast {

inline Traits traits_of(int kind) {
  return with_objective(kind, [](auto row) { return decltype(row)::kTraits; });
}

inline Objective objective_named(const std::string& name, const std::array<double, kParts>& mix,
                                 double smoothing, double offset) {
  for (int kind = 0; kind < Objectives::kSize; ++kind) {
    if (name == traits_of(kind).name) return {kind, {mix[0], mix[1], mix[2]}, smoothing, offset};
  }
  throw std::invalid_argument("There is no row objective of this kind: " + name);
}

}  // namespace pufast
