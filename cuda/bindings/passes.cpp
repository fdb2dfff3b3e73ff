// A matrix comes as (table, centre) if dense, and as (rows, n_cols, columns) if sparse. There rows
// is (values, indices, starts), and columns is (pieces like rows, first piece of each) or None.
#include <array>
#include <utility>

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

using Intercepts = std::vector<double>;
using Mix = std::array<double, kParts>;

/// From (intercepts, curvature) for a Hessian product, and otherwise from (intercepts, curvature,
/// label, weight, kind, mix, smoothing, offset).
Pass summing_pass(const Matrix& x, const py::tuple& problem) {
  const auto intercepts = problem[0].cast<Intercepts>();
  Pass pass;
  if (problem.size() == 2) {
    pass.step = Pass::Step::hessian;
    pass.scores = intercepts.size() == kMaxScores ? kMaxScores : 1;
    pass.curvature =
        DeviceArray(problem[1], "curvature").as<double>({curvatures_for(pass.scores), x.rows});
  } else {
    pass.step = Pass::Step::objective;
    pass.objective = objective_named(problem[4].cast<std::string>(), problem[5].cast<Mix>(),
                                     problem[6].cast<double>(), problem[7].cast<double>());
    pass.scores = scores_for(pass.objective.kind);
    pass.label = DeviceArray(problem[2], "label").as<const double>({x.rows});
    pass.weight = optional<const double>(problem[3], "weight", {x.rows});
    pass.curvature =
        optional<double>(problem[1], "curvature", {curvatures_for(pass.scores), x.rows});
  }
  require(intercepts.size() == static_cast<std::size_t>(pass.scores),
          "There must be one intercept for each score.");
  std::copy(intercepts.begin(), intercepts.end(), pass.intercepts);
  return pass;
}

/// Completes the passes with their lines of slopes and of `out`, and queues them: one by itself,
/// and more in groups. `out` has `pitch` entries for each line.
void run(const py::tuple& where, const Matrix& x, std::vector<Pass> passes, py::handle slopes,
         py::handle out, Index pitch) {
  Index lines = 0;
  for (const Pass& pass : passes) lines += pass.scores;
  const DeviceArray given(slopes, "slopes");
  const bool single = x.dense.single && given.holds<float>();
  const Index line_bytes = x.cols * static_cast<Index>(single ? sizeof(float) : sizeof(double));
  const char* from = static_cast<const char*>(given.reals(single, {lines, x.cols}));
  double* to = DeviceArray(out, "out").as<double>({lines * pitch});
  const void* centre = x.sparse ? nullptr : DeviceArray(x.centre, "centre").reals(single, {x.cols});
  for (Pass& pass : passes) {
    pass.single = single;
    pass.centre = centre;
    pass.slopes = std::exchange(from, from + pass.scores * line_bytes);
    pass.out = std::exchange(to, to + pass.scores * pitch);
  }

  // Each has a Call of its own, so that the next can reuse its scratch memory.
  const auto queue = [&](const auto& work) {
    if (x.sparse) return run_pass(Call(where), x.lines, x.columns, work);
    run_pass(Call(where), x.dense, work);
  };
  if (passes.size() == 1) return queue(passes[0]);
  for (auto next = passes.begin(); next != passes.end();) {
    Group group;
    while (next != passes.end() && group.has_room_for(*next)) group.add(*next++);
    queue(group);
  }
}

void scores(const py::tuple& where, const py::tuple& matrix, py::handle slopes,
            const Intercepts& intercepts, py::handle out) {
  const Matrix x(matrix, false);
  std::vector<Pass> passes(intercepts.size());
  for (std::size_t k = 0; k < passes.size(); ++k) passes[k].intercepts[0] = intercepts[k];
  run(where, x, passes, slopes, out, x.rows);
}

void sums(const py::tuple& where, const py::tuple& matrix, py::handle slopes,
          const std::vector<py::tuple>& problems, py::handle out) {
  const Matrix x(matrix);
  std::vector<Pass> passes;
  for (const py::tuple& problem : problems) passes.push_back(summing_pass(x, problem));
  run(where, x, passes, slopes, out, x.cols + kTotals);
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
    const auto mix = given.attr("mix").cast<Mix>();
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
  module.def("sums", &sums);
  module.def("column_moments", &moments);
  module.def("gram", &weighted_gram);
  module.def("adam_steps", &adam_steps);
}

}  // namespace pufast::gpu::bindings
