#include "passes.hpp"

#include <array>

#include "bindings/common.hpp"
#include "bindings/objectives.hpp"

namespace pufast::bindings {
namespace {

using Doubles = py::array_t<double>;

Doubles scores(const CheckedMatrix& matrix, const py::array& coef, int threads) {
  const Matrix& x = matrix.view;
  const double* const from = input<double>(coef, {x.cols + 1}, "coef");
  Doubles out(x.rows);
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::scores(ctx, x, from, to); });
  return out;
}

py::tuple evaluate(const CheckedMatrix& matrix, const std::string& kind,
                   const std::array<double, kParts>& mix, double smoothing, double offset,
                   const py::array& coef, const py::array& label,
                   const std::optional<py::array>& weight,
                   const std::optional<py::array>& curvature, bool native_precision, int threads) {
  const Matrix& x = matrix.view;
  Evaluation e;
  e.objective = objective_named(kind, mix, smoothing, offset);
  const int n_scores = scores_for(e.objective.kind);
  e.coef = input<double>(coef, {n_scores, x.cols + 1}, "coef");
  e.label = input<double>(label, {x.rows}, "label");
  e.weight = input<double>(weight, {x.rows}, "weight");
  if (curvature) {
    e.curvature = output<double>(*curvature, {curvatures_for(n_scores), x.rows}, "curvature");
  }
  e.native_precision = native_precision;
  Doubles parts(kParts), gradient({Index{n_scores}, x.cols + 1});
  e.parts = parts.mutable_data();
  e.gradient = gradient.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::evaluate(ctx, x, e); });
  return py::make_tuple(parts, gradient);
}

Doubles hessian_product(const CheckedMatrix& matrix, const py::array& curvature,
                        const py::array& vector, int threads) {
  const Matrix& x = matrix.view;
  const int n_scores = vector.ndim() == 2 && vector.shape(0) == kMaxScores ? kMaxScores : 1;
  const double* const from = input<double>(vector, {n_scores, x.cols + 1}, "vector");
  const double* const h = input<double>(curvature, {curvatures_for(n_scores), x.rows}, "curvature");
  Doubles out({Index{n_scores}, x.cols + 1});
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) {
    Passes<isa>::hessian_product(ctx, x, n_scores, h, from, to);
  });
  return out;
}

Doubles gram(const CheckedMatrix& matrix, const py::array& weight, int threads) {
  const Matrix& x = matrix.view;
  require(x.cols <= 1 << 15, "A Gram matrix of more than 32,768 columns is too large to build.");
  const double* const w = input<double>(weight, {x.rows}, "weight");
  Doubles out({x.cols + 1, x.cols + 1});
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::gram(ctx, x, w, to); });
  return out;
}

Doubles column_moments(const CheckedMatrix& matrix, const std::optional<py::array>& weight,
                       int threads) {
  const Matrix& x = matrix.view;
  const double* const w = input<double>(weight, {x.rows}, "weight");
  Doubles out({Index{kMoments}, x.cols});
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::column_moments(ctx, x, w, to); });
  return out;
}

/// (data, indices, indptr), or None if more than `most` entries are not zero.
py::object pack(const CheckedMatrix& matrix, Index most, int threads) {
  const Matrix& x = matrix.view;
  require(x.layout != Layout::sparse, "Only a dense matrix can be packed.");
  py::array_t<std::uint64_t> marks({x.rows, mark_words(x.cols), Index{2}});
  py::array_t<Index> indptr(x.rows + 1);
  auto* const bits = reinterpret_cast<Marks*>(marks.mutable_data());
  Index* const starts = indptr.mutable_data();
  run(threads,
      [&](const Context& ctx, auto isa) { Passes<isa>::mark_nonzeros(ctx, x, bits, starts); });
  const Index size = starts[x.rows];
  if (size > most) return py::none();

  py::array data(x.single ? py::dtype::of<float>() : py::dtype::of<double>(), size);
  py::array_t<std::int32_t> indices(size);
  void* const values = data.mutable_data();
  std::int32_t* const columns = indices.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) {
    Passes<isa>::gather_nonzeros(ctx, x, bits, starts, values, columns);
  });
  return py::make_tuple(data, indices, indptr);
}

}  // namespace

void bind_passes(py::module_& module) {
  module.def("scores", &scores);
  module.def("evaluate", &evaluate);
  module.def("hessian_product", &hessian_product);
  module.def("gram", &gram);
  module.def("column_moments", &column_moments);
  module.def("pack", &pack);
}

}  // namespace pufast::bindings
