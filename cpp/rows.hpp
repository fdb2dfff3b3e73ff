// A row objective's terms at given scores, row by row: what a boosting library asks for.
#pragma once

#include "isa.hpp"
#include "objectives.hpp"
#include "parallel.hpp"

namespace pufast {

struct RowEvaluation {
  Objective objective;
  /// For a likelihood: the curvature's expectation over s, which is Fisher's information.
  bool fisher = false;
  Index rows = 0;
  const double* scores = nullptr;  ///< n_scores by rows
  const double* label = nullptr;
  const double* weight = nullptr;  ///< or null
  double* value = nullptr;         ///< the mixed parts
  double* gradient = nullptr;      ///< n_scores by rows
  double* curvature = nullptr;     ///< curvatures_for(n_scores) by rows
};

template <Isa I>
struct Rows {
  /// Each row's terms, times its weight. Nothing is summed, so the threads change no bit.
  static void terms(const Context& ctx, const RowEvaluation& e);
};

}  // namespace pufast
