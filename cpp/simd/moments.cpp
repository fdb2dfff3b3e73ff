// What each column holds: its moments, its missing values, and whether it is an indicator.
#include <algorithm>
#include <limits>

#include "passes.hpp"
#include "simd/ahead.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

using V = Vec<double>;

constexpr double kLeast = std::numeric_limits<double>::min();  // a NaN of weight 0 still shows

/// Adds a vector of values to their kMoments sums.
PUFAST_INLINE void observe(V value, V centre, V weight, V* sums) {
  const V zero{};
  const auto present = value == value;
  const V x = present ? value - centre : zero, known = present ? value : zero;
  sums[0] += weight * x;
  sums[1] += weight * x * x;
  sums[2] += present ? zero : weight + kLeast;
  sums[3] += known * known != known ? weight : zero;
}

/// Sums are interleaved: those of column j start at kMoments * j.
template <class T>
void add_rows(const Matrix& x, const double* weight, Index begin, Index end, double* sums) {
  constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  const T* const data = x.data<T>();
  if (x.layout == Layout::sparse) {
    constexpr Index kDistance = 32;
    const Index last_ahead = x.cols > kWide ? x.indptr[end] - kDistance : 0;
    for (Index i = begin; i < end; ++i) {
      const double w = weight ? weight[i] : 1.0;
      for (Index p = x.indptr[i]; p < x.indptr[i + 1]; ++p) {
        if (p < last_ahead) __builtin_prefetch(sums + Index{kMoments} * x.indices[p + kDistance]);
        const double value = data[p];
        double* const to = sums + Index{kMoments} * x.indices[p];
        if (value == value) {
          to[0] += w * value;
          to[1] += w * value * value;
          to[3] += w * (value * value != value);
        } else {
          to[2] += w + kLeast;
        }
      }
    }
  } else if (x.layout == Layout::row_major) {
    Ahead ahead(data, end * x.stride, x.cols);
    for (Index j = 0; j < x.cols; j += kLanes<double>) {
      const Index left = x.cols - j;
      const V centre = x.centre ? load_some<V>(x.centre + j, left) : V{};
      V own[kMoments] = {};
      const auto add = [&](Index count) __attribute__((always_inline)) {
        for (Index i = begin; i < end; ++i) {
          ahead.fetch(kLanes<double> * sizeof(T));
          observe(load_some<V>(data + i * x.stride + j, count), centre,
                  broadcast<V>(weight ? weight[i] : 1.0), own);
        }
      };
      left >= kLanes<double> ? add(kLanes<double>) : add(left);
      for (Index lane = 0; lane < std::min<Index>(left, kLanes<double>); ++lane) {
        for (int k = 0; k < kMoments; ++k) sums[kMoments * (j + lane) + k] += own[k][lane];
      }
    }
  } else {
    for (Index j = 0; j < x.cols; ++j) {
      V own[kMoments] = {};
      for (Index i = begin; i < end; i += kLanes<double>) {
        observe(load_some<V>(data + j * x.stride + i, end - i), broadcast<V>(x.centre_of(j)),
                load_some<V>(weight ? weight + i : kOnes, end - i), own);
      }
      for (int k = 0; k < kMoments; ++k) sums[kMoments * j + k] += sum_lanes(own[k]);
    }
  }
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Passes<I>::column_moments(const Context& ctx, const Matrix& x, const double* weight,
                               double* out) {
  const Index size = kMoments * x.cols, block = x.layout == Layout::row_major ? 64 : 2048;
  const Split split(ctx, x.rows, kMoments * x.stored(), static_cast<double>(size), block);
  const auto total = sum_over_rows(ctx, split, size, [&](Index begin, Index end, double* sums) {
    for (; begin < end; begin += block) {
      (x.single ? add_rows<float> : add_rows<double>)(x, weight, begin,
                                                      std::min(begin + block, end), sums);
      checkpoint();
    }
  });
  for (Index j = 0; j < x.cols; ++j) {
    for (int k = 0; k < kMoments; ++k) out[k * x.cols + j] = total[kMoments * j + k];
  }
}

template struct Passes<kIsa>;

}  // namespace pufast
