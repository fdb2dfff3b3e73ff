// The curves behind the default estimate of the prior. _prior/plateau.py describes the model.
#pragma once

#include "isa.hpp"
#include "parallel.hpp"

namespace pufast {

constexpr int kCurveTerms = 9;

/// In a bin the odds of being labeled are exp(top) sigma(h), with h = basis . exp(theta) - 2.
struct CurveFits {
  Index bins = 0, curves = 0;
  const double* labeled = nullptr;    ///< one a bin
  const double* unlabeled = nullptr;  ///< one a bin
  const double* basis = nullptr;      ///< bins x kCurveTerms
  const double* mean = nullptr;       ///< of theta's normal prior
  const double* precision = nullptr;  ///< of that prior: kCurveTerms x kCurveTerms
  const double* top = nullptr;        ///< one a curve
  double* theta = nullptr;            ///< curves x kCurveTerms: the starts, then the optima
  /// out, 3 x curves: Laplace's log evidence, the sum of sigma(h) over U, and that sum's variance
  double* results = nullptr;
};

template <Isa>
struct Plateau {
  /// Damped Fisher scoring, on all the curves at once.
  static void fit(const CurveFits& fits);
};

}  // namespace pufast
