// What each column holds: its moments, its missing values, and whether it is an indicator.
#include <algorithm>
#include <array>
#include <limits>

#include "passes.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

using V = Vec<double>;

/// Adds one value, or a vector of them, to its kMoments sums.
template <class X>
PUFAST_INLINE void observe(X value, X centre, X weight, X* sums) {
  const X zero{}, least = zero + std::numeric_limits<double>::min();
  const auto present = value == value;
  const X x = present ? value - centre : zero, product = value * (value - 1.0);
  sums[0] += weight * x;
  sums[1] += weight * x * x;
  sums[2] += present ? zero : weight + least;
  sums[3] += (product < zero) | (product > zero) ? weight : zero;
}

/// Sums are interleaved: those of column j start at kMoments * j.
template <class T>
void add_rows(const Matrix& x, const double* weight, Index begin, Index end, double* sums) {
  constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  const T* const data = x.data<T>();
  if (x.layout == Layout::sparse) {
    for (Index i = begin; i < end; ++i) {
      const double w = weight ? weight[i] : 1.0;
      for (Index p = x.indptr[i]; p < x.indptr[i + 1]; ++p) {
        double terms[kMoments] = {};
        observe<double>(data[p], 0, w, terms);
        double* const to = sums + Index{kMoments} * x.indices[p];
        for (int k = 0; k < kMoments; ++k) to[k] += terms[k];
      }
    }
  } else if (x.layout == Layout::row_major) {
    for (Index j = 0; j < x.cols; j += kLanes<double>) {
      const Index left = x.cols - j;
      const V centre = x.centre ? load_some<V>(x.centre + j, left) : V{};
      auto ahead = reinterpret_cast<std::uintptr_t>(data) +
                   static_cast<std::uintptr_t>(end * x.stride + j * (end - begin)) * sizeof(T);
      V own[kMoments] = {};
      for (Index i = begin; i < end; ++i, ahead += kLanes<double> * sizeof(T)) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
        observe(load_some<V>(data + i * x.stride + j, left), centre,
                broadcast<V>(weight ? weight[i] : 1.0), own);
      }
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
