// Each lane of a vector fits one curve.
#include "plateau.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "simd/math.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

using V = Vec<double>;
constexpr int kTerms = kCurveTerms, kSize = kLanes<double>, kMostSteps = 40;

V larger(V a, V b) { return a < b ? b : a; }

struct Curves {
  V top, theta[kTerms], value, reach;
  V gradient[kTerms], step[kTerms];
  V factor[kTerms][kTerms];  ///< the information's lower Cholesky factor
  V hidden, pull[kTerms];    ///< the sum of sigma(h) over U, and its gradient

  /// Calls body(bin, sigma(h), the chance of being labeled, h's gradient), and gives the value.
  template <class Body>
  V over_bins(const CurveFits& fits, const V* at, const Body& body) const {
    V size[kTerms] = {}, total{};
    for (int k = 0; k < kTerms; ++k) {
      for (int lane = 0; lane < kSize; ++lane) size[k][lane] = std::exp(at[k][lane]);
      total -= 0.5 * (at[k] - fits.mean[k]) * towards_mean(fits, at, k);
    }
    for (Index b = 0; b < fits.bins; ++b) {
      V slope[kTerms], h = V{} - 2.0;
      for (int k = 0; k < kTerms; ++k) h += slope[k] = fits.basis[b * kTerms + k] * size[k];
      const auto f = logistic<VectorMath>(h), g = logistic<VectorMath>(top - f.minus_log_p);
      total -= fits.labeled[b] * g.minus_log_p + fits.unlabeled[b] * g.minus_log_q;
      body(b, f, g, slope);
    }
    return total;
  }

  static V towards_mean(const CurveFits& fits, const V* at, int k) {
    V sum{};
    for (int j = 0; j < kTerms; ++j) sum += fits.precision[k * kTerms + j] * (at[j] - fits.mean[j]);
    return sum;
  }

  /// Sets everything but the reach, at theta.
  void examine(const CurveFits& fits) {
    hidden = V{};
    for (int k = 0; k < kTerms; ++k) {
      gradient[k] = -towards_mean(fits, theta, k), pull[k] = V{};
      for (int j = 0; j <= k; ++j) factor[k][j] = broadcast<V>(fits.precision[k * kTerms + j]);
    }
    value = over_bins(fits, theta, [&](Index b, const auto& f, const auto& g, const V* slope) {
      const double both = fits.labeled[b] + fits.unlabeled[b];
      const V residual = f.q * (fits.labeled[b] - both * g.p),
              weight = both * g.p * g.q * f.q * f.q;
      hidden += fits.unlabeled[b] * f.p;
      for (int k = 0; k < kTerms; ++k) {
        gradient[k] += residual * slope[k];
        pull[k] += fits.unlabeled[b] * f.p * f.q * slope[k];
        for (int j = 0; j <= k; ++j) factor[k][j] += weight * slope[k] * slope[j];
      }
    });
    for (int k = 0; k < kTerms; ++k) {
      for (int j = 0; j <= k; ++j) {
        V rest = factor[k][j];
        for (int i = 0; i < j; ++i) rest -= factor[k][i] * factor[j][i];
        factor[k][j] = j < k ? rest / factor[j][j] : VectorMath::sqrt(larger(rest, V{} + 1e-12));
      }
    }
  }

  /// Sets `out` to the information's inverse times `right`, and gives their inner product.
  V solve(const V* right, V* out) const {
    V product{};
    for (int k = 0; k < kTerms; ++k) {
      out[k] = right[k];
      for (int j = 0; j < k; ++j) out[k] -= factor[k][j] * out[j];
      out[k] /= factor[k][k];
      product += out[k] * out[k];
    }
    for (int k = kTerms - 1; k >= 0; --k) {
      for (int j = k + 1; j < kTerms; ++j) out[k] -= factor[j][k] * out[j];
      out[k] /= factor[k][k];
    }
    return product;
  }

  void try_step(const CurveFits& fits) {
    V longest = V{} + 1.0, trial[kTerms];
    for (const V each : step) longest = larger(longest, larger(each, -each));
    for (int k = 0; k < kTerms; ++k) trial[k] = theta[k] + step[k] * (reach / longest);
    const auto better = over_bins(fits, trial, [](auto&&...) {}) > value;
    for (int k = 0; k < kTerms; ++k) theta[k] = better ? trial[k] : theta[k];
    reach = better ? -larger(-2.0 * reach, V{} - 1.0) : reach / 3.0;
  }
};

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Plateau<I>::fit(const CurveFits& fits) {
  const Index count = fits.curves, groups = round_up(count, kSize) / kSize;
  const Buffer<Curves> all(groups);
  for (Index c = 0; c < groups * kSize; ++c) {
    Curves& own = all[c / kSize];
    const Index from = std::min(c, count - 1), lane = c % kSize;
    own.top[lane] = fits.top[from], own.reach[lane] = 1;
    for (int k = 0; k < kTerms; ++k) own.theta[k][lane] = fits.theta[from * kTerms + k];
  }
  for (int steps = 0;; ++steps) {
    double best = -std::numeric_limits<double>::infinity();
    for (Index g = 0; g < groups; ++g) {
      all[g].examine(fits);
      for (int lane = 0; lane < kSize; ++lane) best = std::max(best, all[g].value[lane]);
    }
    bool settled = true;
    for (Index g = 0; g < groups; ++g) {
      Curves& own = all[g];
      // A curve far behind the best will carry no weight, and need not converge.
      const V gain = 0.5 * own.solve(own.gradient, own.step) * own.reach;
      const V allowed = larger(V{} + 0.01, (best - own.value - 10.0) / 10.0);
      for (int lane = 0; lane < kSize; ++lane) settled &= gain[lane] < allowed[lane];
    }
    if (settled || steps == kMostSteps) break;
    for (Index g = 0; g < groups; ++g) all[g].try_step(fits);
  }
  for (Index c = 0; c < count; ++c) {
    Curves& own = all[c / kSize];
    const Index lane = c % kSize;
    fits.results[c] = own.value[lane];
    for (int k = 0; k < kTerms; ++k) {
      fits.theta[c * kTerms + k] = own.theta[k][lane];
      fits.results[c] -= std::log(own.factor[k][k][lane]);
    }
    fits.results[count + c] = own.hidden[lane];
    fits.results[2 * count + c] = own.solve(own.pull, own.step)[lane];
  }
}

template struct Plateau<kIsa>;

}  // namespace pufast
