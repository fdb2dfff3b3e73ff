#include <array>

#include "bindings/common.hpp"
#include "bindings/objectives.hpp"
#include "forest.hpp"
#include "rows.hpp"

namespace pufast::bindings {
namespace {

using Doubles = py::array_t<double>;

py::tuple row_terms(const std::string& kind, const std::array<double, kParts>& mix,
                    double smoothing, double offset, const py::array& scores,
                    const py::array& label, const std::optional<py::array>& weight, bool fisher,
                    int threads) {
  RowEvaluation e;
  e.objective = objective_named(kind, mix, smoothing, offset);
  const int n_scores = scores_for(e.objective.kind);
  require(!fisher || n_scores == 2, "Only a likelihood has Fisher's curvature.");
  e.fisher = fisher;
  e.rows = label.size();
  e.scores = input<double>(scores, {n_scores, e.rows}, "scores");
  e.label = input<double>(label, {e.rows}, "label");
  e.weight = input<double>(weight, {e.rows}, "weight");
  Doubles value(e.rows), gradient({Index{n_scores}, e.rows});
  Doubles curvature({Index{curvatures_for(n_scores)}, e.rows});
  e.value = value.mutable_data();
  e.gradient = gradient.mutable_data();
  e.curvature = curvature.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Rows<isa>::terms(ctx, e); });
  return py::make_tuple(value, gradient, curvature);
}

Forest forest(const py::array& roots, const py::array& column, const py::array& children,
              const py::array& value, const py::array& missing_left, const py::array& set_starts,
              const py::array& sets) {
  ForestArrays a{roots.size(), column.size(), sets.size()};
  a.roots = input<std::int32_t>(roots, {a.trees}, "roots");
  a.column = input<std::int32_t>(column, {a.nodes}, "column");
  a.children = input<std::int32_t>(children, {a.nodes, 2}, "children");
  a.value = input<double>(value, {a.nodes}, "value");
  a.missing_left = input<std::uint8_t>(missing_left, {a.nodes}, "missing_left");
  a.set_starts = input<std::int32_t>(set_starts, {a.nodes + 1}, "set_starts");
  a.sets = input<std::uint32_t>(sets, {a.words}, "sets");
  return Forest(a);
}

Doubles forest_scores(const Forest& trees, const CheckedMatrix& matrix, int threads) {
  Doubles out(matrix.view.rows);
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto) { trees.scores(ctx, matrix.view, to); });
  return out;
}

/// The columns that the trees use, each row's contributions from those, and the constant.
py::tuple forest_contributions(const Forest& trees, const CheckedMatrix& matrix,
                               const py::array& counts, int threads) {
  const std::uint32_t* const sizes = input<std::uint32_t>(counts, {trees.size()}, "counts");
  const auto used = static_cast<Index>(trees.columns().size());
  Doubles out({matrix.view.rows, used});
  double* const to = out.mutable_data();
  double constant = 0;
  run(threads, [&](const Context& ctx, auto) {
    constant = trees.contributions(ctx, matrix.view, sizes, to);
  });
  return py::make_tuple(py::array_t<std::int32_t>(used, trees.columns().data()), out, constant);
}

}  // namespace

void bind_trees(py::module_& module) {
  module.def("row_terms", &row_terms);
  py::class_<Forest>(module, "CheckedForest")
      .def(py::init(&forest))
      .def("scores", &forest_scores)
      .def("contributions", &forest_contributions);
}

}  // namespace pufast::bindings
