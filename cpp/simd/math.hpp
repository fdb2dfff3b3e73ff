// Elementary functions on vectors, accurate to a few units in the last place. NaN in, NaN out.
#pragma once

#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

struct VectorMath {
  /// exp(x) for x <= 0, of floats or doubles. A result too small to be a normal number is 0.
  template <class V>
  PUFAST_INLINE static V exp(V x) {
    using T = Element<V>;
    constexpr bool kSingle = std::is_same_v<T, float>;
    using Bits = Vec<std::conditional_t<kSingle, std::uint32_t, std::uint64_t>, kLanesOf<V>>;
    constexpr int kMantissa = kSingle ? 23 : 52, kDegree = kSingle ? 6 : 12;
    // Adding this rounds to an integer, and leaves its biased exponent in the lowest bits.
    constexpr T kRound = static_cast<T>(kSingle ? 0x1.8p23 + 127 : 0x1.8p52 + 1023);
    constexpr T kLn2High = static_cast<T>(kSingle ? 0x1.62ep-1 : 0x1.62e42feep-1);
    constexpr T kLn2Low = static_cast<T>(kSingle ? 3.1946184945309415e-5 : 1.9082149292705877e-10);
    constexpr T kLowest = kSingle ? -86 : -707;

    const V shifted = x * static_cast<T>(1.4426950408889634) + kRound, k = shifted - kRound;
    const V r = x - k * kLn2High - k * kLn2Low;
    const V power = bit_cast<V>(bit_cast<Bits>(shifted) << kMantissa);
    return x < kLowest ? V{} : polynomial<0, kDegree, InverseFactorial>(r) * power;
  }

  /// log(1 + x) for x in [0, 2], as 2 atanh(s) with |s| <= 1/5. Doubles up to 3 are within 1e-12.
  template <class V>
  PUFAST_INLINE static V log1p(V x) {
    using T = Element<V>;
    constexpr int kDegree = std::is_same_v<T, float> ? 4 : 10;
    const auto halve = x > static_cast<T>(0.4);
    const V s = (halve ? x - T{1} : x) / (halve ? x + T{3} : x + T{2});
    const V rest = T{2} * s * polynomial<0, kDegree, InverseOdd>(s * s);
    return halve ? rest + static_cast<T>(0.6931471805599453) : rest;
  }

  template <class V>
  PUFAST_INLINE static V sqrt(V x) {
    for (int lane = 0; lane < kLanesOf<V>; ++lane) x[lane] = __builtin_sqrt(x[lane]);
    return x;
  }

 private:
  struct InverseFactorial {
    static constexpr double at(int k) { return k == 0 ? 1.0 : at(k - 1) / k; }
  };
  struct InverseOdd {
    static constexpr double at(int k) { return 1.0 / (2 * k + 1); }
  };

  /// The sum over k in [First, Last] of Series::at(k) x^(k - First), by Horner's rule. A long one
  /// is summed as its even and its odd terms, which halves the chain of dependent operations.
  template <int First, int Last, class Series, int Step = 1, class V>
  PUFAST_INLINE static V polynomial(V x) {
    constexpr auto kCoefficient = static_cast<Element<V>>(Series::at(First));
    if constexpr (First + Step > Last) {
      return broadcast<V>(kCoefficient);
    } else if constexpr (Step == 1 && Last - First > 6 && First > 0) {
      const V square = x * x;
      return polynomial<First + 1, Last, Series, 2>(square) * x +
             polynomial<First, Last, Series, 2>(square);
    } else {
      return polynomial<First + Step, Last, Series, Step>(x) * x + kCoefficient;
    }
  }
};

}  // namespace pufast::PUFAST_ISA
