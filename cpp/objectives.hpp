// Row objectives: what one row adds to a risk, its gradient and its curvature.
//
// The CPU and the CUDA kernels both include this file. V is a double or a vector of doubles, and
// Math supplies exp (of x <= 0), log1p (on [0, 2]) and sqrt for it.
#pragma once

#ifdef __CUDACC__
#define PUFAST_INLINE __host__ __device__ __forceinline__
#else
#define PUFAST_INLINE inline __attribute__((always_inline))
#endif

namespace pufast {

/// What the solvers need to know of an objective. Python reads it from here.
struct Traits {
  const char* name;
  bool convex = false;
  bool kinked = false;     ///< it rounds its corners over `smoothing`
  bool quadratic = false;  ///< its curvature is the same everywhere
  /// For boosting, if the objective's own curvature can be 0 or negative.
  double stand_in_curvature = 0;
};

struct Objective {
  int kind = 0;               ///< its place in Objectives
  double mix[3] = {0, 0, 0};  ///< the weight of each part in the gradient and the curvature
  double smoothing = 0;       ///< width over which a kinked loss is rounded; 0 is the exact loss
  double offset = 0;          ///< a likelihood's log-odds of s at f e = 1
};

constexpr int kParts = 3;
constexpr int kMaxScores = 2;

/// Entries in the upper triangle of a row's Hessian: (zz) or (zz, zu, uu).
PUFAST_INLINE constexpr int curvatures_for(int scores) { return scores * (scores + 1) / 2; }

/// One row's terms, before its weight.
template <class V, int Scores>
struct Terms {
  V parts[kParts];
  V gradient[Scores];
  V curvature[curvatures_for(Scores)];
};

/// A function's value and its first two derivatives.
template <class V>
struct Jet {
  V value, slope, curvature;
};

/// l(z) and l(-z), both as functions of z.
template <class V>
struct Sides {
  Jet<V> positive, negative;
};

/// sigma(z), sigma(-z) and their negated logarithms, exact in both tails.
template <class V>
struct Logistic {
  V p, q, minus_log_p, minus_log_q;
};

template <class Math, class V>
PUFAST_INLINE Logistic<V> logistic(V z) {
  const V zero{};
  const V e = Math::exp(z < zero ? z : -z);
  const V large = 1.0 / (1.0 + e), small = e * large, tail = Math::log1p(e);
  return {z < zero ? small : large, z < zero ? large : small, z < zero ? tail - z : tail,
          z < zero ? tail : tail + z};
}

/// max(x, 0), rounded to (x + sqrt(x^2 + width^2)) / 2. At an exact kink the slope is 1/2.
template <class Math, class V>
PUFAST_INLINE Jet<V> hinge(V x, double width) {
  const V zero{};
  if (width == 0) {
    return {x < zero ? zero : x, x > zero ? zero + 1.0 : (x < zero ? zero : zero + 0.5), zero};
  }
  const V root = Math::sqrt(x * x + width * width), inverse = 1.0 / root;
  const V value = 0.5 * (x + root);
  return {value, value * inverse, 0.5 * width * width * inverse * inverse * inverse};
}

struct LogisticLoss {
  static constexpr Traits kTraits{"logistic", /*convex=*/true};

  template <class Math, class V>
  PUFAST_INLINE static Sides<V> at(V z, double) {
    const Logistic<V> s = logistic<Math>(z);
    return {{s.minus_log_p, -s.q, s.p * s.q}, {s.minus_log_q, s.p, s.p * s.q}};
  }
};

struct SquaredLoss {
  static constexpr Traits kTraits{"squared", /*convex=*/true, /*kinked=*/false, /*quadratic=*/true};

  template <class Math, class V>
  PUFAST_INLINE static Sides<V> at(V z, double) {
    const V below = 0.5 * (z - 1.0), above = 0.5 * (z + 1.0), half = V{} + 0.5;
    return {{below * below, below, half}, {above * above, above, half}};
  }
};

struct SigmoidLoss {
  static constexpr Traits kTraits{"sigmoid", /*convex=*/false, /*kinked=*/false, false, 0.125};

  template <class Math, class V>
  PUFAST_INLINE static Sides<V> at(V z, double) {
    const Logistic<V> s = logistic<Math>(z);
    const V slope = s.p * s.q, bend = slope * (s.q - s.p);
    return {{s.q, -slope, -bend}, {s.p, slope, bend}};
  }
};

/// l(z) = (max(1 - z, 0) + Sign * max(-1 - z, 0)) / 2.
template <int Sign>
struct TwoKinkLoss {
  template <class Math, class V>
  PUFAST_INLINE static Jet<V> side(V z, double direction, double width) {
    constexpr double kSign = Sign;
    const Jet<V> a = hinge<Math>(1.0 - direction * z, width);
    const Jet<V> b = hinge<Math>(-1.0 - direction * z, width);
    return {0.5 * (a.value + kSign * b.value), -0.5 * direction * (a.slope + kSign * b.slope),
            0.5 * (a.curvature + kSign * b.curvature)};
  }
  template <class Math, class V>
  PUFAST_INLINE static Sides<V> at(V z, double width) {
    return {side<Math>(z, 1.0, width), side<Math>(z, -1.0, width)};
  }
};

struct DoubleHingeLoss : TwoKinkLoss<1> {
  static constexpr Traits kTraits{"double-hinge", /*convex=*/true, /*kinked=*/true, false, 0.5};
};

struct RampLoss : TwoKinkLoss<-1> {
  static constexpr Traits kTraits{"ramp", /*convex=*/false, /*kinked=*/true, false, 0.5};
};

/// The parts are s l(z), s l(-z) and (1 - s) l(-z), for a label s that may be any real number.
/// Mixes of them give the supervised, soft-label, propensity-weighted, uPU and nnPU risks.
template <class Loss>
struct MarginRisk {
  static constexpr Traits kTraits = Loss::kTraits;
  static constexpr int kScores = 1;

  /// O is Objective, or its like in floats if V holds floats.
  template <class Math, class V, class O>
  PUFAST_INLINE static Terms<V, 1> at(const O& o, const V* z, V s) {
    const Sides<V> l = Loss::template at<Math>(z[0], o.smoothing);
    const V a = o.mix[0] * s, b = o.mix[1] * s + o.mix[2] * (1.0 - s);
    return {{s * l.positive.value, s * l.negative.value, (1.0 - s) * l.negative.value},
            {a * l.positive.slope + b * l.negative.slope},
            {a * l.positive.curvature + b * l.negative.curvature}};
  }
};

/// Part 0 is the negative log-likelihood of s under P(s = 1) = h f e, f = sigma(z), e = sigma(u).
/// If Capped, h = sigma(offset), and part 1 is the derivative by the offset. Otherwise h = 1.
template <bool Capped>
struct CensoringLikelihood {
  static constexpr Traits kTraits{Capped ? "capped-likelihood" : "censoring-likelihood"};
  static constexpr int kScores = 2;

  template <class Math, class V>
  PUFAST_INLINE static Terms<V, 2> at(const Objective& o, const V* scores, V s) {
    const V z = scores[0], u = scores[1], zero{}, unlabeled = 1.0 - s;
    const Logistic<V> f = logistic<Math>(z), e = logistic<Math>(u);
    // 1 - h f e = f e (exp(-z) + exp(-u) + exp(-z - u) + 1 - h), summed around its largest term.
    const V lower = z < u ? z : u, both = z + u;
    V least = both < lower ? both : lower, d{};
    Logistic<V> h{};
    if constexpr (Capped) {
      h = logistic<Math>(zero + o.offset);
      least = h.minus_log_q < least ? h.minus_log_q : least;
      d = Math::exp(least - h.minus_log_q);
    }
    const V a = Math::exp(least - z), b = Math::exp(least - u);
    const V total = a + b + Math::exp(least - both) + d, inverse = 1.0 / total;
    const V missed = d * inverse;
    const V q = b * inverse + missed, r = a * inverse + missed;  // P(y = 1 | s = 0), and so for e
    const V value = f.minus_log_p + e.minus_log_p - unlabeled * (Math::log1p(total - 1.0) - least);
    const double m = o.mix[0];
    return {{value + s * h.minus_log_p, unlabeled * h.p * missed - s * h.q, zero},
            {m * (unlabeled * (f.p - q) - s * f.q), m * (unlabeled * (e.p - r) - s * e.q)},
            {m * (f.p * f.q - unlabeled * q * (1.0 - q)), m * unlabeled * (q * r - missed),
             m * (e.p * e.q - unlabeled * r * (1.0 - r))}};
  }
};

/// Part 0 is the negative log-likelihood of s when its odds are exp(offset) f e, and part 1 its
/// derivative by the offset.
struct CaseControlLikelihood {
  static constexpr Traits kTraits{"case-control-likelihood"};
  static constexpr int kScores = 2;

  template <class Math, class V>
  PUFAST_INLINE static Terms<V, 2> at(const Objective& o, const V* scores, V s) {
    const Logistic<V> f = logistic<Math>(scores[0]), e = logistic<Math>(scores[1]);
    const Logistic<V> t = logistic<Math>(o.offset - f.minus_log_p - e.minus_log_p);
    const V excess = (1.0 - s) * t.p - s * t.q;
    const V slope = o.mix[0] * excess, bend = o.mix[0] * t.p * t.q;
    return {{s * t.minus_log_p + (1.0 - s) * t.minus_log_q, excess, V{}},
            {slope * f.q, slope * e.q},
            {(bend * f.q - slope * f.p) * f.q, bend * f.q * e.q, (bend * e.q - slope * e.p) * e.q}};
  }
};

template <class... Rows>
struct List {
  static constexpr int kSize = sizeof...(Rows);
};

// clang-format off
using Objectives = List<
    MarginRisk<LogisticLoss>,
    MarginRisk<SquaredLoss>,
    MarginRisk<DoubleHingeLoss>,
    MarginRisk<SigmoidLoss>,
    MarginRisk<RampLoss>,
    CensoringLikelihood<false>,
    CensoringLikelihood<true>,
    CaseControlLikelihood>;
// clang-format on

#ifdef __CUDACC__
#pragma nv_exec_check_disable  // the body is the host's or the device's, as its caller is
#endif
template <class Body, class First, class... Others>
PUFAST_INLINE auto with_member(List<First, Others...>, int place, Body& body) {
  if constexpr (sizeof...(Others) > 0) {
    if (place > 0) return with_member(List<Others...>{}, place - 1, body);
  }
  return body(First{});
}

/// Calls body with an instance of the row objective of this kind.
template <class Body>
PUFAST_INLINE auto with_objective(int kind, Body&& body) {
  return with_member(Objectives{}, kind, body);
}

inline int scores_for(int kind) {
  return with_objective(kind, [](auto row) { return decltype(row)::kScores; });
}

}  // namespace pufast
