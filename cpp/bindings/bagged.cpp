#include "bagged.hpp"

#include <cmath>

#include "bindings/common.hpp"

namespace pufast::bindings {
namespace {

using Integers = py::array_t<std::int32_t>;

template <class T>
py::array_t<T> as_array(const std::vector<T>& values) {
  return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

py::tuple edges_of(const CheckedMatrix& columns, int threads) {
  require(columns.canonical, "A sparse sample must be sorted, and repeat no entry.");
  require(columns.view.rows <= INT32_MAX / kBins && columns.view.cols <= INT32_MAX / kBins,
          "The sample is too large to bin.");
  std::vector<std::vector<double>> each;
  run(threads, [&](const Context& ctx, auto) { each = find_edges(ctx, columns.view); });
  std::vector<std::int32_t> starts{0};
  std::vector<double> edges;
  for (const std::vector<double>& own : each) {
    edges.insert(edges.end(), own.begin(), own.end());
    starts.push_back(static_cast<std::int32_t>(edges.size()));
  }
  return py::make_tuple(as_array(starts), as_array(edges));
}

py::array_t<std::uint8_t> bins_of(const CheckedMatrix& matrix, const py::array& starts,
                                  const py::array& edges, int threads) {
  const Matrix& x = matrix.view;
  require(matrix.canonical, "A sparse table must be sorted, and repeat no entry.");
  const std::int32_t* const at = input<std::int32_t>(starts, {x.cols + 1}, "starts");
  bool sound = at[0] == 0;
  for (Index j = 0; j < x.cols; ++j) {
    sound &= at[j] <= at[j + 1] && Index{at[j + 1]} - at[j] <= kMostEdges;
  }
  require(sound, "starts must rise from 0, by at most 254 at a time.");
  const double* const values = input<double>(edges, {at[x.cols]}, "edges");
  for (Index j = 0; j < x.cols; ++j) {
    for (Index k = at[j]; k < at[j + 1]; ++k) {
      sound &= k == at[j] ? !std::isnan(values[k]) : values[k - 1] < values[k];
    }
  }
  require(sound, "Each column's edges must rise. Fit the model again.");
  py::array_t<std::uint8_t> out({x.rows, padded_width(x.cols)});
  std::uint8_t* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto) { bin_rows(ctx, x, at, values, to); });
  return out;
}

py::array_t<std::uint64_t> hashes_of(const CheckedMatrix& matrix, int threads) {
  require(matrix.canonical, "A sparse table must be sorted, and repeat no entry.");
  py::array_t<std::uint64_t> out(matrix.view.rows);
  std::uint64_t* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto) { hash_rows(ctx, matrix.view, to); });
  return out;
}

Binned binned(const py::array& bins, Index cols) {
  require(bins.ndim() == 2 && cols >= 1 && cols <= INT32_MAX,
          "bins must have two dimensions, and from 1 to 2^31 - 1 columns.");
  const Index rows = bins.shape(0), stride = padded_width(cols);
  return {input<std::uint8_t>(bins, {rows, stride}, "bins"), rows, cols, stride};
}

Plan plan_of(const py::array& uses) {
  require(uses.ndim() == 2, "The plan must have a row for each tree.");
  const Index trees = uses.shape(0), parts = uses.shape(1);
  const std::uint8_t* const use = input<std::uint8_t>(uses, {trees, parts}, "plan");
  require(std::all_of(use, use + trees * parts, [](std::uint8_t each) { return each <= kHeldOut; }),
          "The plan must hold only 0, 1 and 2.");
  return {trees, parts, use};
}

using SideArrays = std::tuple<py::array, py::array, py::array>;

Side side_of(const SideArrays& arrays, const Growth& g) {
  const auto& [rows, mass, starts] = arrays;
  const Index size = rows.size(), parts = g.plan.parts;
  const Side side{input<Index>(rows, {size}, "rows"), input<double>(mass, {size + 1}, "mass"),
                  input<Index>(starts, {parts + 1}, "starts")};
  bool sound = side.starts[0] == 0 && side.starts[parts] == size;
  sound &= side.mass[0] == 0 && side.mass[size] < 1e290;
  for (Index p = 0; p < parts; ++p) sound &= side.starts[p] <= side.starts[p + 1];
  for (Index i = 0; i < size; ++i) {
    sound &= side.rows[i] >= 0 && side.rows[i] < g.x.rows && side.mass[i] <= side.mass[i + 1];
  }
  require(sound, "A side's rows must be in the table, and its mass and starts must rise from 0.");
  return side;
}

py::tuple grow_trees(const py::array& bins, const py::array& categorical, const py::array& plan,
                     const SideArrays& positives, const SideArrays& negatives, double unit,
                     double ratio, bool random, Index columns, Index leaf, std::uint64_t seed,
                     int threads) {
  Growth g;
  g.x = binned(bins, categorical.size());
  g.categorical = input<std::uint8_t>(categorical, {g.x.cols}, "categorical");
  g.plan = plan_of(plan);
  g.positives = side_of(positives, g);
  g.negatives = side_of(negatives, g);
  require(unit > 0 && ratio > 0 && std::isfinite(unit + ratio), "unit and ratio must be positive.");
  require(columns >= 1 && columns <= g.x.cols, "columns must be from 1 to the table's width.");
  require(leaf >= 1 && leaf <= INT32_MAX, "leaf must be at least 1.");
  std::tie(g.unit, g.ratio, g.random, g.columns, g.leaf, g.seed) =
      std::tuple(unit, ratio, random, columns, leaf, seed);
  BaggedTrees trees;
  run(threads, [&](const Context& ctx, auto isa) { trees = Bagging<isa>::grow(ctx, g); });

  const auto size = static_cast<Index>(trees.nodes.size());
  Integers splits({size, Index{3}});
  py::array_t<float> values(size);
  std::int32_t* split = splits.mutable_data();
  float* value = values.mutable_data();
  for (const BaggedNode& node : trees.nodes) {
    for (const std::int32_t field : {node.column, node.child, node.rule}) *split++ = field;
    *value++ = node.value;
  }
  return py::make_tuple(as_array(trees.roots), splits, values, as_array(trees.sets),
                        as_array(trees.sizes));
}

BaggedTrees checked_trees(const py::array& roots, const py::array& splits, const py::array& values,
                          const py::array& sets, Index cols) {
  const Index size = values.size(), count = roots.size(), words = sets.size();
  const std::int32_t* const first = input<std::int32_t>(roots, {count}, "roots");
  const std::int32_t* const split = input<std::int32_t>(splits, {size, 3}, "splits");
  const float* const value = input<float>(values, {size}, "values");
  const std::uint32_t* const word = input<std::uint32_t>(sets, {words}, "sets");
  BaggedTrees trees{{first, first + count}, {}, {word, word + words}, {}};
  trees.nodes.resize(static_cast<std::size_t>(size));
  for (Index i = 0; i < size; ++i) {
    trees.nodes.data()[i] = {split[3 * i], split[3 * i + 1], split[3 * i + 2], value[i]};
  }
  check_trees(trees, cols);
  return trees;
}

py::array_t<double> leaf_means(const py::array& roots, const py::array& splits,
                               const py::array& values, const py::array& sets,
                               const py::array& bins, Index cols,
                               const std::optional<std::pair<py::array, py::array>>& held,
                               int threads) {
  const Binned x = binned(bins, cols);
  const BaggedTrees trees = checked_trees(roots, splits, values, sets, cols);
  const Index count = roots.size();

  const Plan plan = held ? plan_of(held->second) : Plan{count};
  const std::int32_t* const part =
      held ? input<std::int32_t>(held->first, {x.rows}, "part") : nullptr;
  bool sound = plan.trees == count;
  for (Index i = 0; part && i < x.rows; ++i) sound &= part[i] >= 0 && part[i] < plan.parts;
  require(sound, "The plan must have a row for each tree, and a column for each part.");
  py::array_t<double> out(x.rows);
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto) { mean_of_leaves(ctx, trees, x, part, plan, to); });
  return out;
}

py::array_t<double> path_means(const py::array& roots, const py::array& splits,
                               const py::array& values, const py::array& sets,
                               const py::array& bins, Index cols, int threads) {
  const Binned x = binned(bins, cols);
  const BaggedTrees trees = checked_trees(roots, splits, values, sets, cols);
  py::array_t<double> out({x.rows, cols});
  double* const to = out.mutable_data();
  run(threads, [&](const Context& ctx, auto) { mean_of_paths(ctx, trees, x, to); });
  return out;
}

}  // namespace

void bind_bagged(py::module_& module) {
  module.def("find_edges", &edges_of);
  module.def("bin_rows", &bins_of);
  module.def("hash_rows", &hashes_of);
  module.def("grow_trees", &grow_trees);
  module.def("mean_of_leaves", &leaf_means);
  module.def("mean_of_paths", &path_means);
}

}  // namespace pufast::bindings
