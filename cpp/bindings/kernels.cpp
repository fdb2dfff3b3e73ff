#include "kernels.hpp"

#include <cmath>

#include "bindings/common.hpp"
#include "projection.hpp"

namespace pufast::bindings {
namespace {

using Doubles = py::array_t<double>;
using Scale = std::optional<py::array>;

Pairs pair_up(const CheckedMatrix& x, const CheckedMatrix& y, const Scale& scale, double gamma,
              bool single) {
  require(x.view.cols == y.view.cols, "The two matrices must have the same columns.");
  require(x.canonical && y.canonical, "Sparse indices must be sorted and distinct in each row.");
  require(!x.view.centre && !y.view.centre, "The matrices of a kernel cannot be centred.");
  require(gamma > 0 && std::isfinite(gamma), "gamma must be positive and finite.");
  return {x.view, y.view, input<double>(scale, {x.view.cols}, "scale"), gamma, single};
}

const Matrix& row_major(const CheckedMatrix& matrix) {
  require(matrix.view.layout == Layout::row_major && !matrix.view.centre,
          "The factors of a product must be dense, uncentred and in C order.");
  return matrix.view;
}

Doubles distances(const CheckedMatrix& x, const CheckedMatrix& y, const Scale& scale, int threads) {
  const Pairs pairs = pair_up(x, y, scale, 1, false);
  Doubles out({pairs.x.rows, pairs.y.rows});
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Kernels<isa>::distances(ctx, pairs, to); });
  return out;
}

py::array rbf(const CheckedMatrix& x, const CheckedMatrix& y, double gamma, bool single,
              const Scale& scale, int threads) {
  const Pairs pairs = pair_up(x, y, scale, gamma, single);
  py::array out(single ? py::dtype::of<float>() : py::dtype::of<double>(),
                {pairs.x.rows, pairs.y.rows});
  void* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Kernels<isa>::rbf(ctx, pairs, to); });
  return out;
}

Doubles matvec(const CheckedMatrix& x, const CheckedMatrix& y, const py::array& weights,
               double gamma, bool single, const Scale& scale, int threads) {
  const Pairs pairs = pair_up(x, y, scale, gamma, single);
  const double* const from = input<double>(weights, {pairs.y.rows}, "weights");
  Doubles out(pairs.x.rows);
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Kernels<isa>::matvec(ctx, pairs, from, to); });
  return out;
}

void product(const CheckedMatrix& left, const CheckedMatrix& right, const py::array& out,
             int threads) {
  const Matrix &a = row_major(left), &b = row_major(right);
  require(a.cols == b.rows && a.single == b.single, "The factors differ in shape or type.");
  void* const to = with_value_type(
      a, [&](auto zero) -> void* { return output<decltype(zero)>(out, {a.rows, b.cols}, "out"); });
  run(threads, [&](const Context& ctx, auto isa) { Kernels<isa>::product(ctx, a, b, to); });
}

Doubles symmetric_product(const CheckedMatrix& matrix, const py::array& vector, int threads) {
  const Matrix& gram = row_major(matrix);
  require(gram.rows == gram.cols, "A symmetric matrix must be square.");
  const double* const from = input<double>(vector, {gram.rows}, "vector");
  Doubles out(gram.rows);
  double* const to = out.mutable_data();
  run(threads,
      [&](const Context& ctx, auto isa) { Kernels<isa>::symmetric_product(ctx, gram, from, to); });
  return out;
}

py::tuple projection(const py::array& values, const py::array& step, const py::array& weight,
                     double upper, double low, double high) {
  const Index size = values.size();
  const Projection problem{size,
                           input<double>(values, {size}, "values"),
                           input<double>(step, {size}, "step"),
                           input<double>(weight, {size}, "weight"),
                           upper,
                           low,
                           high};
  Doubles out(size), shift(1);
  double *const to = out.mutable_data(), *const found = shift.mutable_data();
  run(1, [&](const Context&, auto) { *found = project(problem, to); });
  return py::make_tuple(out, shift);
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.def("distances", &distances);
  module.def("rbf", &rbf);
  module.def("matvec", &matvec);
  module.def("product", &product);
  module.def("symmetric_product", &symmetric_product);
  module.def("project", &projection);
}

}  // namespace pufast::bindings
