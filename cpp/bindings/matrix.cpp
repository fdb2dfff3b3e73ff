// Checks arrays once, so that the kernels can trust a Matrix.
#include <limits>

#include "bindings/common.hpp"

namespace pufast::bindings {
namespace {

constexpr Index kMaxCols = std::numeric_limits<std::int32_t>::max();

bool is_single(const py::array& values) {
  if (py::isinstance<py::array_t<float>>(values)) return true;
  require(py::isinstance<py::array_t<double>>(values), "The values must be float32 or float64.");
  return false;
}

CheckedMatrix dense(const py::array& values, const std::optional<py::array>& centre) {
  require(values.ndim() == 2, "A dense matrix must have two dimensions.");
  Matrix x;
  x.single = is_single(values);
  x.rows = values.shape(0);
  x.cols = values.shape(1);
  x.values = values.data();
  require(x.cols >= 1 && x.cols <= kMaxCols, "A matrix must have from 1 to 2^31 - 1 columns.");
  const Index item = values.itemsize();
  const Index down = x.rows > 1 ? values.strides(0) : 0;
  const Index across = x.cols > 1 ? values.strides(1) : 0;
  require(reinterpret_cast<std::uintptr_t>(x.values) % static_cast<std::uintptr_t>(item) == 0 &&
              down % item == 0 && across % item == 0,
          "A dense matrix must be aligned.");
  if (across == item || x.cols == 1 || x.rows == 0) {
    x.stride = down / item;
  } else {
    require(down == item || x.rows == 1, "A dense matrix must be contiguous along one axis.");
    x.layout = Layout::column_major;
    x.stride = across / item;
  }
  x.centre = input<double>(centre, {x.cols}, "centre");
  return {x, true, py::make_tuple(values, centre)};
}

CheckedMatrix sparse(const py::array& values, const py::array& indices, const py::array& indptr,
                     Index cols) {
  Matrix x;
  x.layout = Layout::sparse;
  x.single = is_single(values);
  x.rows = indptr.size() - 1;
  x.cols = cols;
  require(x.rows >= 0, "indptr must have an entry for each row, and one more.");
  require(cols >= 1 && cols <= kMaxCols, "A matrix must have from 1 to 2^31 - 1 columns.");
  const Index size = values.size();
  x.values = with_value_type(
      x, [&](auto zero) -> const void* { return input<decltype(zero)>(values, {size}, "data"); });
  x.indices = input<std::int32_t>(indices, {size}, "indices");
  x.indptr = input<Index>(indptr, {x.rows + 1}, "indptr");

  bool rising = x.indptr[0] == 0 && x.indptr[x.rows] <= size;
  for (Index i = 0; i < x.rows; ++i) rising &= x.indptr[i] <= x.indptr[i + 1];
  require(rising,
          "The sparse matrix is corrupt: indptr must rise from 0 to the number of stored values. "
          "Build it again from its entries.");

  // Every fall from one index to the next must be at the start of a row, or some row is unsorted.
  const Index used = x.indptr[x.rows];
  const auto last = static_cast<std::int32_t>(cols - 1);
  const auto is_outside = [&](Index p) { return (x.indices[p] < 0) | (x.indices[p] > last); };
  int outside = used > 0 && is_outside(0);
  Index falls = 0;
  constexpr Index kRun = 1 << 12;  // counted in 32 bits, which fit twice as many to a vector
  for (Index begin = 1; begin < used; begin += kRun) {
    std::int32_t count = 0;
    for (Index p = begin, end = std::min(used, begin + kRun); p < end; ++p) {
      outside |= is_outside(p);
      count += x.indices[p] <= x.indices[p - 1];
    }
    falls += count;
  }
  require(!outside,
          "The sparse matrix is corrupt: a column index lies outside its shape. "
          "Build it again from its entries.");
  for (Index i = 1; i < x.rows; ++i) {
    const Index p = x.indptr[i];
    if (p > 0 && p < x.indptr[i + 1]) falls -= x.indices[p] <= x.indices[p - 1];
  }
  return {x, falls == 0, py::make_tuple(values, indices, indptr)};
}

}  // namespace

void bind_matrix(py::module_& module) {
  py::class_<CheckedMatrix>(module, "CheckedMatrix")
      .def(py::init(&dense), py::arg("values"), py::arg("centre") = py::none())
      .def(py::init(&sparse), py::arg("data"), py::arg("indices"), py::arg("indptr"),
           py::arg("n_cols"))
      .def_readonly("canonical", &CheckedMatrix::canonical);
}

}  // namespace pufast::bindings
