// The register-blocked core of every dense matrix product.
#pragma once

#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

/// A block of a product, small enough to stay in sixteen vector registers.
template <class T, int Vectors = 2>
struct Tile {
  static constexpr int kRows = 6, kVectors = Vectors, kCols = kVectors * kLanes<T>;
  Vec<T> at[kRows][kVectors];
};

/// tile[i][j] = sum over k < depth of a[k * a_depth_step + i * a_row_step] * b[k * b_step + j].
template <class T, int Vectors = 2>
PUFAST_INLINE Tile<T, Vectors> multiply_tile(Index depth, const T* a, Index a_depth_step,
                                             Index a_row_step, const T* b, Index b_step) {
  Tile<T, Vectors> tile{};
  for (Index k = 0; k < depth; ++k, a += a_depth_step, b += b_step) {
    const auto left = load<Vec<T>>(b), right = load<Vec<T>>(b + (Vectors - 1) * kLanes<T>);
#pragma GCC unroll 6
    for (int i = 0; i < Tile<T>::kRows; ++i) {
      const auto factor = broadcast<Vec<T>>(a[i * a_row_step]);
      tile.at[i][0] += factor * left;
      if constexpr (Vectors == 2) tile.at[i][1] += factor * right;
    }
  }
  return tile;
}

}  // namespace pufast::PUFAST_ISA
