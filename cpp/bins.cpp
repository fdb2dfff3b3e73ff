#include "bins.hpp"

#include <cmath>
#include <cstring>

namespace pufast {
namespace {

/// Calls visit(j, value) for each entry that row i stores.
template <class Visit>
void for_entries(const Matrix& x, Index i, const Visit& visit) {
  with_value_type(x, [&](auto zero) {
    const auto* const values = x.data<decltype(zero)>();
    if (x.layout == Layout::sparse) {
      for (Index p = x.indptr[i]; p < x.indptr[i + 1]; ++p) visit(Index{x.indices[p]}, values[p]);
      return;
    }
    const auto* const row = values + i * x.row_step();
    for (Index j = 0, step = x.col_step(), cols = x.cols; j < cols; ++j) visit(j, row[j * step]);
  });
}

template <class Body>
void for_rows(const Context& ctx, const Matrix& x, double work_of_entry, const Body& body) {
  const Split split(ctx, x.rows, work_of_entry * x.stored());
  const Index between_checks = 1 + (Index{1} << 14) / x.cols;
  parallel_for(ctx, split.tasks(), [&](Index task) {
    for (Index i = split.begin(task), end = split.end(task); i < end; ++i) {
      if (i % between_checks == 0) checkpoint();
      body(i);
    }
  });
}

struct Run {
  double value;
  Index count;
};

/// The distinct values of a row, in rising order. Zeros are often most of them, and are not sorted.
std::vector<Run> runs_of(const Matrix& x, Index i) {
  std::vector<double> values;
  Index zeros = x.cols;
  for_entries(x, i, [&](Index, double value) {
    if (value == 0) return;
    --zeros;
    if (!std::isnan(value)) values.push_back(value);
  });
  if (zeros > 0) values.push_back(0);
  std::sort(values.begin(), values.end());
  std::vector<Run> runs;
  for (const double value : values) {
    if (runs.empty() || runs.back().value != value) runs.push_back({value, 0});
    runs.back().count += value == 0 ? zeros : 1;
  }
  return runs;
}

std::vector<double> edges_between(const std::vector<Run>& runs, Index size) {
  constexpr Index kCuts = kMostEdges + 1;
  // One common value, such as 0, fills a single bin, so it counts for no more than one.
  const Index most = 1 + size / kCuts;
  const auto distinct = static_cast<Index>(runs.size());
  Index total = 0, below = 0, cut = 1;
  for (const Run& run : runs) total += std::min(run.count, most);
  // Cut k lies at the share 3 t^2 - 2 t^3, for t = k / kCuts.
  const auto reached = [&](Index k) {
    return k < kCuts && below * kCuts * kCuts * kCuts >= total * k * k * (3 * kCuts - 2 * k);
  };
  std::vector<double> edges;
  for (std::size_t r = 1; r < runs.size(); ++r) {
    below += std::min(runs[r - 1].count, most);
    if (distinct > kCuts && !reached(cut)) continue;
    while (reached(cut)) ++cut;
    const double low = runs[r - 1].value, high = runs[r].value, middle = low / 2 + high / 2;
    edges.push_back(low <= middle && middle < high ? middle : low);
  }
  return edges;
}

std::uint8_t bin_of(double value, const double* edges, Index count) {
  const double* at = edges;
  for (; count > 1; count -= count / 2) at += at[count / 2 - 1] < value ? count / 2 : 0;
  const Index below = (at - edges) + (count > 0 && *at < value);
  return static_cast<std::uint8_t>(std::isnan(value) ? 0 : 1 + below);
}

}  // namespace

std::vector<std::vector<double>> find_edges(const Context& ctx, const Matrix& columns) {
  std::vector<std::vector<double>> edges(static_cast<std::size_t>(columns.rows));
  for_rows(ctx, columns, 100, [&](Index j) {
    edges[static_cast<std::size_t>(j)] = edges_between(runs_of(columns, j), columns.cols);
  });
  return edges;
}

void bin_rows(const Context& ctx, const Matrix& x, const std::int32_t* starts, const double* edges,
              std::uint8_t* out) {
  const Index stride = padded_width(x.cols);
  const auto bin = [=](Index j, double value) {
    return bin_of(value, edges + starts[j], starts[j + 1] - starts[j]);
  };
  std::vector<std::uint8_t> zeros(static_cast<std::size_t>(stride));
  for (Index j = 0; j < x.cols; ++j) zeros.data()[j] = bin(j, 0);
  for_rows(ctx, x, 20, [&](Index i) {
    std::uint8_t* const row = out + i * stride;
    std::memcpy(row, zeros.data(), zeros.size());
    for_entries(x, i, [=](Index j, double value) { row[j] = bin(j, value); });
  });
}

void hash_rows(const Context& ctx, const Matrix& x, std::uint64_t* out) {
  for_rows(ctx, x, 10, [&](Index i) {
    std::uint64_t sum = 0;
    for_entries(x, i, [&](Index j, double value) {
      std::uint64_t bits = 1;  // for any NaN
      if (!std::isnan(value)) std::memcpy(&bits, &value, sizeof bits);
      const std::uint64_t column = scramble(static_cast<std::uint64_t>(j + 1) * kGolden);
      sum += value == 0 ? 0 : scramble(bits + column);
    });
    out[i] = sum;
  });
}

}  // namespace pufast
