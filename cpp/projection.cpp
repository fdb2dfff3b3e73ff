#include "projection.hpp"

#include <cmath>

namespace pufast {
namespace {

struct Sum {
  double total = 0, slope = 0;
};

Sum clip(const Projection& p, double shift, double* out) {
  Sum sum;
  for (Index i = 0; i < p.size; ++i) {
    const double moved = p.values[i] + shift * p.step[i];
    out[i] = std::min(std::max(moved, 0.0), p.upper);
    sum.total += p.weight[i] * out[i];
    sum.slope += static_cast<double>(out[i] == moved) * p.weight[i] * p.step[i];
  }
  return sum;
}

}  // namespace

// The sum is piecewise linear in the shift, so Newton's method ends once it is on the right piece.
// A step that would leave the bracket is replaced by bisection.
double project(const Projection& p, double* out) {
  Sum sum = clip(p, 0, out);
  if (!(sum.total < p.low || sum.total > p.high)) return 0;
  const bool rise = sum.total < p.low;
  const double wanted = rise ? p.low : p.high;
  double shift = 0, below = 0, above = 0;
  for (Index i = 0; i < p.size; ++i) {
    if (rise) above = std::max(above, (p.upper - p.values[i]) / p.step[i]);
    if (!rise) below = std::min(below, -p.values[i] / p.step[i]);
  }
  for (int round = 0; round < 200; ++round) {
    double next = shift + (wanted - sum.total) / sum.slope;
    if (!(next > below && next < above)) next = (below + above) / 2;
    if (next == shift) break;
    sum = clip(p, shift = next, out);
    if (std::abs(sum.total - wanted) <= 1e-13 * wanted) break;
    (sum.total < wanted ? below : above) = shift;
  }
  return shift;
}

}  // namespace pufast
