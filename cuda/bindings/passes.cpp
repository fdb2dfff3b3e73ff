// A matrix comes as (table, centre) if dense, and as (rows, n_cols, columns) if sparse. There rows
// is (values, indices, starts), and columns is (pieces like rows, first piece of each) or None.
#include <array>

#include "adam.hpp"
#include "bindings/common.hpp"
#include "bindings/objectives.hpp"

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

  const double* centre_in_double() const {
    return DeviceArray(centre, "centre").as<const double>({cols});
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
  pass.single = x.dense.single && given.holds<float>();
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
              const std::vector<double>& intercepts, py::handle out, const std::string& kind,
              const std::array<double, kParts>& mix, double smoothing, double offset,
              py::handle label, py::handle weight, py::handle curvature) {
  const Matrix x(matrix);
  Pass pass;
  pass.step = Pass::Step::objective;
  pass.objective = objective_named(kind, mix, smoothing, offset);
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
  column_moments(Call(where), x.dense, x.centre_in_double(), w, to);
}

void weighted_gram(const py::tuple& where, const py::tuple& matrix, py::handle weight,
                   py::handle out) {
  const Matrix x(matrix);
  const double* const w = DeviceArray(weight, "weight").as<const double>({x.rows});
  double* const to = DeviceArray(out, "out").as<double>({x.cols, x.cols + 1});
  if (x.sparse) return gram(Call(where), x.lines, x.columns, w, to);
  gram(Call(where), x.dense, x.centre_in_double(), w, to);
}

/// `steps` has the attributes of _backend.matrix.AdamSteps.
void adam_steps(const py::tuple& where, const py::tuple& matrix, const py::object& steps) {
  const Matrix x(matrix);
  const auto array = [&](const char* name) { return DeviceArray(steps.attr(name), name); };
  const auto number = [&](const char* name) { return steps.attr(name).cast<double>(); };
  const auto objective = [&](const char* name) {
    const py::object given = steps.attr(name);
    const auto mix = given.attr("mix").cast<std::array<double, kParts>>();
    return objective_named(given.attr("kind").cast<std::string>(), mix, 0, 0);
  };
  AdamSteps s;
  s.batch = array("label").size(0);
  require(s.batch > 0 && x.rows % s.batch == 0, "The rows must make whole batches.");
  s.taken = steps.attr("taken").cast<Index>();
  s.unbiased = objective("unbiased");
  require(scores_for(s.unbiased.kind) == 1, "Minibatch steps take a loss, not a likelihood.");
  std::copy_n(objective("correction").mix, kParts, s.negative_mix);
  s.beta = number("beta");
  s.discount = number("discount");
  s.rate = number("rate");
  s.forgetting = number("forgetting");
  s.label = array("label").as<const double>({s.batch});
  s.weight = array("weight").as<const double>({x.rows / s.batch, s.batch});
  s.scale = array("scale").as<const double>({x.cols});
  s.offset = array("offset").as<const double>({x.cols});
  s.penalty = array("penalty").as<const double>({1, x.cols + 1});
  s.moments = array("moments").as<double>({3, 1, x.cols + 1});
  s.negative = array("negative").as<double>({1});
  if (x.sparse) return take_steps(Call(where), x.lines, x.columns, s);
  take_steps(Call(where), x.dense, x.centre_in_double(), s);
}

}  // namespace

void bind_passes(py::module_& module) {
  module.def("scores", &scores);
  module.def("evaluate", &evaluate);
  module.def("hessian_product", &hessian_product);
  module.def("column_moments", &moments);
  module.def("gram", &weighted_gram);
  module.def("adam_steps", &adam_steps);
}

}  // namespace pufast::gpu::bindings
