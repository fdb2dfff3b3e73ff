// A table comes as an array if dense, and as (values, indices, starts) if sparse.
#include "kernels.hpp"

#include "bindings/common.hpp"

namespace pufast::gpu::bindings {
namespace {

Rows rows_of(py::handle table, const char* name, Index cols) {
  Rows rows;
  rows.sparse = py::isinstance<py::tuple>(table);
  if (rows.sparse) {
    rows.lines = lines_of(table.cast<py::tuple>());
    rows.count = rows.lines.count;
  } else {
    rows.dense = DeviceArray(table, name).dense();
    rows.count = rows.dense.rows;
    require(rows.dense.cols == cols, "Both tables must have one column for each factor.");
  }
  return rows;
}

Pairs pairs_of(py::handle x, py::handle y, py::handle factor, bool single) {
  const DeviceArray factors(factor, "factor");
  const Index cols = factors.size(0);
  return {rows_of(x, "x", cols), rows_of(y, "y", cols), cols, factors.as<const double>({cols}),
          single};
}

void store(const py::tuple& where, py::handle x, py::handle y, py::handle factor, bool single,
           bool exponentiate, py::handle out) {
  const Pairs pairs = pairs_of(x, y, factor, single);
  const DeviceArray result(out, "out");
  with_real(result.holds<float>(), [&](auto zero) {
    auto* const to = result.as<decltype(zero)>({pairs.x.count, pairs.y.count});
    store_pairs(Call(where), pairs, exponentiate, result.holds<float>(), to);
  });
}

void matvec(const py::tuple& where, py::handle x, py::handle y, py::handle factor, bool single,
            py::handle weights, py::handle out) {
  const Pairs pairs = pairs_of(x, y, factor, single);
  const double* const from = DeviceArray(weights, "weights").as<const double>({pairs.y.count});
  rbf_matvec(Call(where), pairs, from, DeviceArray(out, "out").as<double>({pairs.x.count}));
}

void projection(const py::tuple& where, py::handle values, py::handle step, py::handle weight,
                double upper, double low, double high, py::handle out, py::handle shift) {
  const DeviceArray given(values, "values");
  const Index size = given.size(0);
  project(
      Call(where),
      {size, given.as<const double>({size}), DeviceArray(step, "step").as<const double>({size}),
       DeviceArray(weight, "weight").as<const double>({size}), upper, low, high,
       DeviceArray(out, "out").as<double>({size}), DeviceArray(shift, "shift").as<double>({1})});
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.def("store_pairs", &store);
  module.def("rbf_matvec", &matvec);
  module.def("project", &projection);
}

}  // namespace pufast::gpu::bindings
