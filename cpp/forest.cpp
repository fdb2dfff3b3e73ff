#include "forest.hpp"

#include <cmath>
#include <stdexcept>
#include <string>

namespace pufast {
namespace {

constexpr Index kAbreast = 8;  // rows that walk a tree together, so that their loads overlap
constexpr Index kBlock = 64;

void sound(bool condition, const char* fault) {
  if (!condition) {
    throw std::invalid_argument(std::string("The trees are corrupt: ") + fault +
                                ". Fit the model again.");
  }
}

}  // namespace

Forest::Forest(const ForestArrays& a)
    : roots_(a.roots, a.roots + a.trees), sets_(a.sets, a.sets + a.words) {
  sound(a.nodes <= INT32_MAX, "there are too many nodes");
  for (const Index root : roots_) sound(root >= 0 && root < a.nodes, "a root is not a node");
  for (Index i = 0; i < a.nodes; ++i) {
    if (a.column[i] >= 0) columns_.push_back(a.column[i]);
  }
  std::sort(columns_.begin(), columns_.end());
  columns_.erase(std::unique(columns_.begin(), columns_.end()), columns_.end());
  width_ = std::max<Index>(1, static_cast<Index>(columns_.size()));

  nodes_.reserve(static_cast<std::size_t>(a.nodes));
  for (std::int32_t i = 0; i < a.nodes; ++i) {
    sound(std::abs(a.value[i]) < 1e290 || (a.column[i] >= 0 && !std::isnan(a.value[i])),
          "a value is not finite");
    if (a.column[i] < 0) {
      nodes_.push_back({a.value[i], 0, {i, i}, i, 0, 0});
      continue;
    }
    const std::int32_t left = a.children[2 * Index{i}], right = a.children[2 * Index{i} + 1];
    sound(std::min(left, right) > i && std::max(left, right) < a.nodes,
          "a child is not a later node");
    const std::int32_t start = a.set_starts[i], end = a.set_starts[Index{i} + 1];
    sound(0 <= start && start <= end && end <= a.words, "a set of categories is out of range");
    const auto found = std::lower_bound(columns_.begin(), columns_.end(), a.column[i]);
    const auto slot = static_cast<std::int32_t>(found - columns_.begin());
    nodes_.push_back(
        {a.value[i], slot, {left, right}, a.missing_left[i] ? left : right, start, end - start});
  }
}

template <bool Categories>
inline std::int32_t Forest::child_for(const Node& node, double x) const {
  bool right = x > node.value;
  if (Categories && node.set_words) {
    const bool listed = x >= 0 && x < 32.0 * node.set_words;
    const Index code = listed ? static_cast<Index>(x) : 0;
    const std::uint32_t word = sets_.data()[node.set_start + code / 32];
    right = !((static_cast<double>(code) == x) & (word >> code % 32));
  }
  return std::isnan(x) ? node.missing : node.child[right];
}

template <bool Categories>
void Forest::add_tree(std::int32_t root, const double* rows, double* sums) const {
  const Node* const nodes = nodes_.data();
  std::int32_t at[kAbreast];
  std::fill_n(at, kAbreast, root);
  for (std::int32_t moved = 1; moved;) {
    moved = 0;
    for (Index r = 0; r < kAbreast; ++r) {
      const Node& node = nodes[at[r]];
      const std::int32_t next = child_for<Categories>(node, rows[r * width_ + node.slot]);
      moved |= next ^ at[r];
      at[r] = next;
    }
  }
  for (Index r = 0; r < kAbreast; ++r) sums[r] += nodes[at[r]].value;
}

/// The used columns of some rows, as dense doubles.
template <class T>
void Forest::gather(const Matrix& x, Index begin, Index count, double* rows) const {
  const T* const values = x.data<T>();
  for (Index i = begin; i < begin + count; ++i, rows += width_) {
    if (x.layout != Layout::sparse) {
      double* to = rows;
      for (const Index col : columns_) *to++ = values[i * x.row_step() + col * x.col_step()];
      continue;
    }
    std::fill_n(rows, width_, 0.0);
    for (Index p = x.indptr[i]; p < x.indptr[i + 1]; ++p) {
      const auto found = std::lower_bound(columns_.begin(), columns_.end(), x.indices[p]);
      if (found != columns_.end() && *found == x.indices[p]) {
        rows[found - columns_.begin()] += values[p];
      }
    }
  }
}

/// Calls body(begin, count, rows) for each block of x's rows, with their used columns gathered.
template <class Body>
void Forest::for_each_block(const Context& ctx, const Matrix& x, const Body& body) const {
  sound(columns_.empty() || columns_.back() < x.cols, "one splits on a column that X lacks");
  const double steps = 20.0 * static_cast<double>(roots_.size()) + static_cast<double>(width_);
  const Split split(ctx, x.rows, steps * static_cast<double>(x.rows), 0, kBlock);
  parallel_for(ctx, split.tasks(), [&](Index task) {
    std::vector<double> rows(static_cast<std::size_t>(kBlock * width_));
    for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += kBlock) {
      const Index count = std::min(kBlock, end - begin);
      with_value_type(x, [&](auto zero) { gather<decltype(zero)>(x, begin, count, rows.data()); });
      body(begin, count, rows.data());
    }
  });
}

void Forest::scores(const Context& ctx, const Matrix& x, double* out) const {
  for_each_block(ctx, x, [&](Index begin, Index count, const double* rows) {
    double sums[kBlock] = {};
    for (std::size_t tree = 0; tree < roots_.size(); ++tree) {
      if (tree % 256 == 0) checkpoint();
      for (Index r = 0; r < count; r += kAbreast) {
        const double* const from = rows + r * width_;
        sets_.empty() ? add_tree<false>(roots_[tree], from, sums + r)
                      : add_tree<true>(roots_[tree], from, sums + r);
      }
    }
    std::copy_n(sums, count, out + begin);
  });
}

double Forest::contributions(const Context& ctx, const Matrix& x, const std::uint32_t* counts,
                             double* out) const {
  const Node* const nodes = nodes_.data();
  std::vector<double> means(nodes_.size());
  double* const mean = means.data();
  for (Index i = static_cast<Index>(nodes_.size()) - 1; i >= 0; --i) {
    const Index left = nodes[i].child[0], right = nodes[i].child[1];
    const double both = static_cast<double>(counts[left]) + counts[right];
    const double share = both > 0 ? counts[left] / both : 0.5;
    mean[i] = left == i ? nodes[i].value : share * mean[left] + (1 - share) * mean[right];
  }
  const auto used = static_cast<Index>(columns_.size());
  for_each_block(ctx, x, [&](Index begin, Index count, const double* rows) {
    double* const sums = out + begin * used;
    std::fill_n(sums, count * used, 0.0);
    for (std::size_t tree = 0; tree < roots_.size(); ++tree) {
      if (tree % 256 == 0) checkpoint();
      for (Index r = 0; r < count; ++r) {
        for (std::int32_t at = roots_[tree]; nodes[at].child[0] != at;) {
          const Node& node = nodes[at];
          const std::int32_t next = child_for<true>(node, rows[r * width_ + node.slot]);
          sums[r * used + node.slot] += mean[next] - mean[at];
          at = next;
        }
      }
    }
  });
  double shared = 0;
  for (const std::int32_t root : roots_) shared += mean[root];
  return shared;
}

}  // namespace pufast
