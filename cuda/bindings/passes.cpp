// A matrix comes as (table, centre) if dense, and as (rows, n_cols, columns) if sparse. There rows
// is (values, indices, starts), and columns is (pieces like rows, first piece of each) or None.
#include <array>

#include "bindings/common.hpp"
#include "passes.hpp"

namespace pufast::gpu::bindings {
namespace {

struct Matrix {
  explicit Matrix(const py::tuple& parts, bool by_columns = true) : sparse(parts.size() == 3) {
    if (!sparse) {
      dense = DeviceArray(parts[0], "table").dense();
      centre = parts[1];
      rows = dense.rows;
      cols = dense.cols;
      return;
    }
    lines = lines_of(parts[0]);
    rows = lines.count;
    cols = columns.count = parts[1].cast<Index>();
    require(cols >= 1, "A matrix must have a column.");
    if (!by_columns) return;
    const py::tuple arrays = parts[2];
    columns.pieces = lines_of(arrays[0]);
    columns.first_piece = DeviceArray(arrays[1], "first_piece").as<const Index>({cols + 1});
  }

  bool sparse;
  Index rows = 0, cols = 0;
  Dense dense;
  py::object centre;
  Lines lines;
  Columns columns;
};

/// Completes a pass with its coefficients and its output, and queues it.
void run(const py::tuple& where, const Matrix& x, Pass pass, py::handle slopes,
         const std::vector<double>& intercepts, py::handle out) {
  require(intercepts.size() == static_cast<std::size_t>(pass.scores),
          "There must be one intercept for each score.");
  std::copy(intercepts.begin(), intercepts.end(), pass.intercepts);
  const DeviceArray given(slopes, "slopes");
  pass.single = pass.step == Pass::Step::objective && x.dense.single && given.holds<float>();
  pass.slopes = given.reals(pass.single, {pass.scores, x.cols});
  const Index size = pass.step == Pass::Step::score ? x.rows : pass.scores * (x.cols + 1) + kParts;
  pass.out = DeviceArray(out, "out").as<double>({size});
  if (x.sparse) return run_pass(Call(where), x.lines, x.columns, pass);
  pass.centre = DeviceArray(x.centre, "centre").reals(pass.single, {x.cols});
  run_pass(Call(where), x.dense, pass);
}

void scores(const py::tuple& where, const py::tuple& matrix, py::handle slopes,
            const std::vector<double>& intercepts, py::handle out) {
  run(where, Matrix(matrix, false), Pass{}, slopes, intercepts, out);
}

void evaluate(const py::tuple& where, const py::tuple& matrix, py::handle slopes,
              const std::vector<double>& intercepts, py::handle out, int kind,
              const std::array<double, kParts>& mix, double smoothing, double offset,
              py::handle label, py::handle weight, py::handle curvature) {
  require(kind >= 0 && kind <= static_cast<int>(Kind::case_control_likelihood),
          "There is no row objective of this kind.");
  const Matrix x(matrix);
  Pass pass;
  pass.step = Pass::Step::objective;
  pass.objective = {static_cast<Kind>(kind), {mix[0], mix[1], mix[2]}, smoothing, offset};
  pass.scores = scores_for(pass.objective.kind);
  pass.label = DeviceArray(label, "label").as<const double>({x.rows});
  pass.weight = optional<const double>(weight, "weight", {x.rows});
  pass.curvature = optional<double>(curvature, "curvature", {curvatures_for(pass.scores), x.rows});
  run(where, x, pass, slopes, intercepts, out);
}

void hessian_product(const py::tuple& where, const py::tuple& matrix, py::handle slopes,
                     const std::vector<double>& intercepts, py::handle out, py::handle curvature) {
  const Matrix x(matrix);
  Pass pass;
  pass.step = Pass::Step::hessian;
  pass.scores = intercepts.size() == kMaxScores ? kMaxScores : 1;
  pass.curvature =
      DeviceArray(curvature, "curvature").as<double>({curvatures_for(pass.scores), x.rows});
  run(where, x, pass, slopes, intercepts, out);
}

void moments(const py::tuple& where, const py::tuple& matrix, py::handle weight, py::handle out) {
  const Matrix x(matrix);
  const double* const w = optional<const double>(weight, "weight", {x.rows});
  double* const to = DeviceArray(out, "out").as<double>({kMoments, x.cols});
  if (x.sparse) return column_moments(Call(where), x.columns, w, to);
  const double* const centre = DeviceArray(x.centre, "centre").as<const double>({x.cols});
  column_moments(Call(where), x.dense, centre, w, to);
}

void gram(const py::tuple& where, const py::tuple& matrix, py::handle weight, py::handle out) {
  const Matrix x(matrix);
  require(x.sparse, "A dense Gram matrix is cuBLAS's work.");
  const double* const w = DeviceArray(weight, "weight").as<const double>({x.rows});
  double* const to = DeviceArray(out, "out").as<double>({x.cols, x.cols + 1});
  sparse_gram(Call(where), x.lines, x.columns, w, to);
}

}  // namespace

void bind_passes(py::module_& module) {
  module.def("scores", &scores);
  module.def("evaluate", &evaluate);
  module.def("hessian_product", &hessian_product);
  module.def("column_moments", &moments);
  module.def("sparse_gram", &gram);
}

}  // namespace pufast::gpu::bindings
