// A table as one byte for each cell, which is all that a forest sees of it.
#pragma once

#include <vector>

#include "matrix.hpp"

namespace pufast {

constexpr int kBins = 256;  ///< bin 0 holds the missing values, and the others rise with the value
constexpr int kMostEdges = kBins - 2;

/// Row-major bins. The columns from `cols` to `stride` are 0.
struct Binned {
  const std::uint8_t* bins = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  const std::uint8_t* row(Index i) const { return bins + i * stride; }
};

/// A row is padded so that whole vectors can be read from it.
constexpr Index padded_width(Index cols) {
  return cols <= 16 ? 16 : cols <= 32 ? 32 : (cols + 63) / 64 * 64;
}

/// The rising edges between the bins of each column. Row j of `columns` samples column j.
///
/// Up to 255 distinct values get a bin each. More are cut at quantiles, which lie closer in the
/// tails, where a rare class tends to be. An edge lies midway between two values. NaN is ignored.
std::vector<std::vector<double>> find_edges(const Context& ctx, const Matrix& columns);

/// out[i * padded_width(x.cols) + j] = 1 + the number of column j's edges below x[i, j], or 0 for
/// NaN. Column j has edges[starts[j]] up to edges[starts[j + 1]]. A sparse x repeats no entry.
void bin_rows(const Context& ctx, const Matrix& x, const std::int32_t* starts, const double* edges,
              std::uint8_t* out);

/// Equal rows get equal numbers, whatever the layout, and other rows almost surely do not.
/// A sparse x repeats no entry.
void hash_rows(const Context& ctx, const Matrix& x, std::uint64_t* out);

/// SplitMix64's output function: each bit of the result depends on every bit of z.
constexpr std::uint64_t scramble(std::uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

}  // namespace pufast
