// A borrowed view of the data that the kernels read.
#pragma once

#include <cstdint>

#include "parallel.hpp"

namespace pufast {

enum class Layout { row_major, column_major, sparse };

struct Matrix {
  Layout layout = Layout::row_major;
  bool single = false;  ///< values are float, not double
  Index rows = 0, cols = 0;
  const void* values = nullptr;

  /// Dense: elements from one row (row-major) or column (column-major) to the next.
  Index stride = 0;
  /// Dense: subtracted from each row as it is read, or null. Each entry is exact in the values'
  /// type.
  const double* centre = nullptr;

  /// Sparse: compressed rows. Indices are in range, but may be unsorted or repeated.
  const std::int32_t* indices = nullptr;
  const Index* indptr = nullptr;

  template <class T>
  const T* data() const {
    return static_cast<const T*>(values);
  }
  Index row_step() const { return layout == Layout::row_major ? stride : 1; }
  Index col_step() const { return layout == Layout::row_major ? 1 : stride; }
  double centre_of(Index col) const { return centre ? centre[col] : 0.0; }
  double stored() const {
    return layout == Layout::sparse ? static_cast<double>(indptr[rows] - indptr[0])
                                    : static_cast<double>(rows) * static_cast<double>(cols);
  }
};

/// Calls body with a zero of the matrix's value type.
template <class Body>
auto with_value_type(const Matrix& x, Body&& body) {
  return x.single ? body(float{}) : body(double{});
}

}  // namespace pufast
