#include "bagged.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace pufast {
namespace {

constexpr Index kBlock = 512;

/// The bins that go right under every rule, so that a step takes no branch.
std::vector<std::uint32_t> all_sets(const BaggedTrees& trees) {
  std::vector<std::uint32_t> sets(kFirstSet * kSetWords);
  for (int rule = 0; rule < kFirstSet; ++rule) {
    const int shift = rule / kMissingRight, lowest = rule % kBins + shift + 1;
    for (int word = lowest / 32; word < kSetWords; ++word) {
      sets.data()[rule * kSetWords + word] = ~0u << (word == lowest / 32 ? lowest % 32 : 0);
    }
    sets.data()[rule * kSetWords] |= static_cast<std::uint32_t>(shift);
  }
  sets.insert(sets.end(), trees.sets.begin(), trees.sets.end());
  return sets;
}

/// Takes all rows down one level at a time, so that their loads overlap. A leaf leads to itself, so
/// the rows that have reached one need only be dropped every few levels.
///
/// Calls step(row, from, to) at each move, and at the end arrive(row, leaf) for each row.
template <class Step, class Arrive>
void walk(const BaggedNode* nodes, const std::uint32_t* sets, std::int32_t root,
          const std::uint8_t* const* rows, std::int32_t count, Step step, Arrive arrive) {
  constexpr int kLevels = 3;
  std::int32_t at[kBlock], which[kBlock], reached[kBlock];
  bool walks[kBlock];
  std::fill_n(at, count, root);
  std::iota(which, which + count, 0);
  for (std::int32_t left = count; left > 0;) {
    for (int level = 0; level < kLevels; ++level) {
      for (std::int32_t k = 0; k < left; ++k) {
        const BaggedNode& node = nodes[at[k]];
        const unsigned bin = rows[which[k]][node.column];
        const std::uint32_t word = sets[Index{node.rule} * kSetWords + bin / 32];
        at[k] = node.child + static_cast<std::int32_t>(word >> bin % 32 & 1);
        step(which[k], node, nodes[at[k]]);
      }
    }
    for (std::int32_t k = 0; k < left; ++k) walks[k] = nodes[at[k]].child != at[k];
    std::int32_t kept = 0;
    for (std::int32_t k = 0; k < left; ++k) {
      const std::int32_t r = which[k], node = at[k];
      reached[r] = at[kept] = node;
      which[kept] = r;
      kept += walks[k];
    }
    left = kept;
  }
  for (std::int32_t r = 0; r < count; ++r) arrive(r, nodes[reached[r]]);
}

constexpr auto kIgnore = [](const auto&...) {};

struct Block {
  Index part, begin, end;
};

}  // namespace

void check_trees(const BaggedTrees& trees, Index cols) {
  const auto size = static_cast<Index>(trees.nodes.size());
  const Index rules = kFirstSet + static_cast<Index>(trees.sets.size()) / kSetWords;
  bool sound = !trees.roots.empty() && size <= INT32_MAX;
  for (const Index root : trees.roots) sound &= root >= 0 && root < size;
  for (Index i = 0; i < size; ++i) {
    const BaggedNode& node = trees.nodes.data()[i];
    sound &= node.child == i ? node.rule == kLeafRule : node.child > i && node.child < size - 1;
    sound &= node.column >= 0 && node.column < cols && node.rule >= 0 && node.rule < rules;
    sound &= node.value >= 0 && node.value <= 1;
  }
  if (!sound) throw std::invalid_argument("The trees are corrupt. Fit the model again.");
}

void mean_of_leaves(const Context& ctx, const BaggedTrees& trees, const Binned& x,
                    const std::int32_t* part, const Plan& plan, double* out) {
  std::vector<std::vector<Index>> members(part ? static_cast<std::size_t>(plan.parts) : 0);
  for (Index i = 0; part && i < x.rows; ++i) members.data()[part[i]].push_back(i);
  std::vector<Block> blocks;
  for (Index p = 0; p < (part ? plan.parts : 1); ++p) {
    const Index size = part ? static_cast<Index>(members.data()[p].size()) : x.rows;
    for (Index i = 0; i < size; i += kBlock) blocks.push_back({p, i, std::min(size, i + kBlock)});
  }
  const std::vector<std::uint32_t> sets = all_sets(trees);
  parallel_for(ctx, static_cast<Index>(blocks.size()), [&](Index task) {
    const Block block = blocks.data()[task];
    const auto count = static_cast<std::int32_t>(block.end - block.begin);
    const auto position = [&](Index r) {
      return part ? members.data()[block.part].data()[block.begin + r] : block.begin + r;
    };
    const std::uint8_t* rows[kBlock];
    for (Index r = 0; r < count; ++r) rows[r] = x.row(position(r));
    double sums[kBlock] = {}, used = 0;
    const auto add = [&](Index r, const BaggedNode& leaf) { sums[r] += leaf.value; };
    for (Index tree = 0; tree < static_cast<Index>(trees.roots.size()); ++tree) {
      if (tree % 32 == 0) checkpoint();
      if (part && plan.use(tree, block.part) != kHeldOut) continue;
      walk(trees.nodes.data(), sets.data(), trees.roots.data()[tree], rows, count, kIgnore, add);
      ++used;
    }
    for (Index r = 0; r < count; ++r) out[position(r)] = used > 0 ? sums[r] / used : NAN;
  });
}

void mean_of_paths(const Context& ctx, const BaggedTrees& trees, const Binned& x, double* out) {
  constexpr Index kRows = kBlock / 2;  // a block's rows of out should stay in the cache too
  const std::vector<std::uint32_t> sets = all_sets(trees);
  const auto size = static_cast<Index>(trees.roots.size());
  parallel_for(ctx, (x.rows + kRows - 1) / kRows, [&](Index task) {
    const Index begin = task * kRows, cols = x.cols;
    const auto count = static_cast<std::int32_t>(std::min(kRows, x.rows - begin));
    const std::uint8_t* rows[kRows];
    for (Index r = 0; r < count; ++r) rows[r] = x.row(begin + r);
    double* const sums = out + begin * cols;
    std::fill_n(sums, count * cols, 0.0);
    const auto credit = [=](Index r, const BaggedNode& from, const BaggedNode& to) {
      sums[r * cols + from.column] += double{to.value} - double{from.value};
    };
    for (Index tree = 0; tree < size; ++tree) {
      if (tree % 32 == 0) checkpoint();
      walk(trees.nodes.data(), sets.data(), trees.roots.data()[tree], rows, count, credit, kIgnore);
    }
    for (Index k = 0; k < count * cols; ++k) sums[k] /= static_cast<double>(size);
  });
}

}  // namespace pufast
