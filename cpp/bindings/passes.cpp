#include "passes.hpp"

#include <array>

#include "bindings/common.hpp"
#include "bindings/objectives.hpp"

namespace pufast::bindings {
namespace {

using Doubles = py::array_t<double>;

using Mix = std::array<double, kParts>;
using Optional = std::optional<py::array>;
/// An objective's kind, mix, smoothing and offset; then coef, label, weight and curvature.
using GivenEvaluation =
    std::tuple<std::string, Mix, double, double, py::array, py::array, Optional, Optional>;
/// The curvature and the vector.
using GivenProduct = std::pair<py::array, py::array>;

Doubles scores(const CheckedMatrix& matrix, const py::array& coef, int threads) {
  const Matrix& x = matrix.view;
  const bool many = coef.ndim() == 2;
  const Index lines = many ? coef.shape(0) : 1;
  const double* const from = many ? input<double>(coef, {lines, x.cols + 1}, "coef")
                                  : input<double>(coef, {x.cols + 1}, "coef");
  Doubles out = many ? Doubles({lines, x.rows}) : Doubles(x.rows);
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::scores(ctx, x, lines, from, to); });
  return out;
}

py::tuple add(Batch& batch, const Matrix& x, const GivenEvaluation& given) {
  const auto& [kind, mix, smoothing, offset, coef, label, weight, curvature] = given;
  Evaluation& e = batch.evaluations.emplace_back();
  e.objective = objective_named(kind, mix, smoothing, offset);
  const int n_scores = scores_for(e.objective.kind);
  e.coef = input<double>(coef, {n_scores, x.cols + 1}, "coef");
  if (py::isinstance<py::array_t<std::uint8_t>>(label)) {
    e.marks = input<std::uint8_t>(label, {x.rows}, "label");
  } else {
    e.label = input<double>(label, {x.rows}, "label");
  }
  e.weight = input<double>(weight, {x.rows}, "weight");
  if (curvature) {
    e.curvature = output<double>(*curvature, {curvatures_for(n_scores), x.rows}, "curvature");
  }
  Doubles parts(kParts), gradient({Index{n_scores}, x.cols + 1});
  e.parts = parts.mutable_data();
  e.gradient = gradient.mutable_data();
  return py::make_tuple(parts, gradient);
}

Doubles add(Batch& batch, const Matrix& x, const GivenProduct& given) {
  const auto& [curvature, vector] = given;
  HessianProduct& p = batch.products.emplace_back();
  p.n_scores = vector.ndim() == 2 && vector.shape(0) == kMaxScores ? kMaxScores : 1;
  p.vector = input<double>(vector, {p.n_scores, x.cols + 1}, "vector");
  p.curvature = input<double>(curvature, {curvatures_for(p.n_scores), x.rows}, "curvature");
  Doubles out({Index{p.n_scores}, x.cols + 1});
  p.out = out.mutable_data();
  return out;
}

/// A list of (parts, gradient), and a list of products.
py::tuple together(const CheckedMatrix& matrix, const std::vector<GivenEvaluation>& evaluations,
                   const std::vector<GivenProduct>& products, bool native_precision, int threads) {
  const Matrix& x = matrix.view;
  Batch batch{{}, {}, native_precision};
  py::list evaluated, multiplied;
  for (const auto& given : evaluations) evaluated.append(add(batch, x, given));
  for (const auto& given : products) multiplied.append(add(batch, x, given));
  run(threads, [&](const Context& ctx, auto isa) { Passes<isa>::together(ctx, x, batch); });
  return py::make_tuple(evaluated, multiplied);
}

/// A line of 0s and 1s for each column of `labels`, or None if a cell is not among `values`.
py::object label_lines(const py::array& labels, const py::array& values, int threads) {
  const bool contiguous = labels.flags() & values.flags() & py::array::c_style;
  require(labels.ndim() == 2 && values.size() == 2 && contiguous &&
              labels.dtype().equal(values.dtype()) &&
              !labels.dtype().attr("hasobject").cast<bool>(),
          "labels must be a contiguous table, and values a contiguous pair of its type.");
  const LabelTable table{labels.data(), values.data(), labels.shape(0), labels.shape(1),
                         labels.itemsize()};
  py::array_t<std::uint8_t> out({table.cols, table.rows});
  std::uint8_t* const to = out.mutable_data();
  bool sound = false;
  run(threads,
      [&](const Context& ctx, auto isa) { sound = Passes<isa>::label_lines(ctx, table, to); });
  return sound ? py::object(out) : py::none();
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
  module.def("together", &together);
  module.def("label_lines", &label_lines);
  module.def("gram", &gram);
  module.def("column_moments", &column_moments);
  module.def("pack", &pack);
}

}  // namespace pufast::bindings
