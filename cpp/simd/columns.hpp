// Divides the columns of a kernel's second matrix into common ones, which are multiplied as dense
// tiles, and rare ones, which are looked up in an inverted index. All of a dense matrix's are
// common.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels.hpp"
#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

/// Calls body(column, value) for each stored entry of a row, in column order.
template <class Body>
PUFAST_INLINE void for_each_entry(const Matrix& x, Index row, const Body& body) {
  with_value_type(x, [&](auto zero) {
    const auto* const values = x.data<decltype(zero)>();
    if (x.layout == Layout::sparse) {
      for (Index p = x.indptr[row]; p < x.indptr[row + 1]; ++p)
        body(Index{x.indices[p]}, values[p]);
    } else if (x.layout == Layout::row_major) {
      for (Index j = 0; j < x.cols; ++j) body(j, values[row * x.stride + j]);
    } else {
      for (Index j = 0; j < x.cols; ++j) body(j, values[row + j * x.stride]);
    }
  });
}

class Columns {
 public:
  /// Indexes the listed rows of pairs.y, which are known by their places in the list from here on.
  Columns(const Pairs& pairs, const std::vector<Index>& rows)
      : scale_(pairs.scale), dense_(pairs.y.layout != Layout::sparse) {
    if (dense_) {
      for (Index j = 0; j < pairs.y.cols; ++j) common_scale_.push_back(scale(j));
    } else {
      index(pairs.y, rows);
    }
  }

  /// The number of common columns, and the scale of each.
  Index depth() const { return static_cast<Index>(common_scale_.size()); }
  const double* common_scale() const { return common_scale_.data(); }
  bool has_postings() const { return !postings_.empty(); }

  /// Copies a row's common columns, unscaled, and returns the squared norm of the others. Calls
  /// meet(place, product) for each rare entry that the row shares with a listed row.
  template <class Meet>
  double split(const Matrix& x, Index row, double* common, const Meet& meet) const {
    if (!dense_ || x.layout == Layout::sparse) std::fill_n(common, depth(), 0.0);
    if (dense_) {
      for_each_entry(x, row, [&](Index j, double value) { common[j] = value; });
      return 0;
    }
    double norm = 0;
    for_each_entry(x, row, [&](Index j, double value) {
      const Column& column = table_[find(j)];
      if (column.slot >= 0) {
        common[column.slot] = value;
      } else if (value != 0) {
        value *= scale(j);
        norm += value * value;
        const Posting* const first = postings_.data() + column.first;
        for (Index p = 0; p < column.count; ++p) meet(first[p].place, value * first[p].value);
      }
    });
    return norm;
  }

  double split(const Matrix& x, Index row, double* common) const {
    return split(x, row, common, [](Index, double) {});
  }

  /// The rare columns' share of the squared distance from x[i] to the sparse y[j], by subtraction.
  double rare_distance(const Matrix& x, Index i, const Matrix& y, Index j) const {
    double sum = 0;
    const auto add = [&](Index col, double difference) {
      if (difference == 0 || table_[find(col)].slot >= 0) return;
      difference *= scale(col);
      sum += difference * difference;
    };
    const auto value = [&](Index p) { return y.single ? y.data<float>()[p] : y.data<double>()[p]; };
    Index p = y.indptr[j];
    const Index end = y.indptr[j + 1];
    for_each_entry(x, i, [&](Index col, double own) {
      for (; p < end && y.indices[p] < col; ++p) add(y.indices[p], value(p));
      add(col, p < end && y.indices[p] == col ? own - value(p++) : own);
    });
    for (; p < end; ++p) add(y.indices[p], value(p));
    return sum;
  }

 private:
  /// A column is common if more than one row in this many has it.
  static constexpr Index kCommon = 12;

  struct Column {
    std::int32_t key = -1, slot = -1;
    Index first = 0, count = 0;
  };
  struct Posting {
    Index place;
    double value;
  };

  double scale(Index j) const { return scale_ ? scale_[j] : 1.0; }

  /// Where the table has, or would have, a column. It is a hash table only if the matrix is wide.
  std::size_t find(Index j) const {
    if (!hashed_) return static_cast<std::size_t>(j);
    std::size_t at = static_cast<std::uint64_t>(j) * 0x9E3779B97F4A7C15u >> (64 - bits_);
    while (table_[at].key >= 0 && table_[at].key != j) at = (at + 1) & (table_.size() - 1);
    return at;
  }

  void index(const Matrix& y, const std::vector<Index>& rows) {
    const auto size = static_cast<Index>(rows.size());
    Index stored = 0;
    for (Index row : rows) stored += y.indptr[row + 1] - y.indptr[row];
    while ((Index{1} << bits_) < 2 * stored) ++bits_;
    hashed_ = y.cols > Index{1} << bits_;
    table_.resize(static_cast<std::size_t>(std::min(y.cols, Index{1} << bits_)));
    for (Index row : rows) {
      for_each_entry(y, row, [&](Index j, double) {
        Column& column = table_[find(j)];
        column.key = static_cast<std::int32_t>(j);
        ++column.count;
      });
    }
    Index rare = 0;
    for (Column& column : table_) {
      if (column.count * kCommon > size) {
        column.slot = static_cast<std::int32_t>(depth());
        common_scale_.push_back(scale(column.key));
      } else {
        column.first = rare;
        rare += column.count;
      }
      column.count = 0;
    }
    postings_.resize(static_cast<std::size_t>(rare));
    for (Index place = 0; place < size; ++place) {
      for_each_entry(y, rows[place], [&](Index j, double value) {
        Column& column = table_[find(j)];
        if (column.slot < 0) postings_[column.first + column.count++] = {place, value * scale(j)};
      });
    }
  }

  const double* scale_;
  bool dense_, hashed_ = false;
  int bits_ = 10;
  std::vector<double> common_scale_;
  std::vector<Column> table_;
  std::vector<Posting> postings_;
};

}  // namespace pufast::PUFAST_ISA
