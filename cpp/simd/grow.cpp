#include <stdexcept>
#include <tuple>

#include "simd/splits.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

/// Moves the rows that go left to the front, and returns how many they are.
template <class GoesRight>
std::int32_t partition(Row* rows, std::int32_t size, Index column, const GoesRight& goes_right) {
  std::int32_t left = 0;
  for (std::int32_t i = 0; i < size; ++i) {
    const Row row = std::exchange(rows[i], rows[left]);
    rows[left] = row;
    left += !goes_right(row[column]);
  }
  return left;
}

/// The left side's rows. Bins that the node lacks, and so knows nothing of, join the larger side.
Bag divide(const Bag& bag, Choice& choice) {
  const auto by = [&](const auto& goes_right) {
    return Bag{bag.positives, bag.negatives,
               partition(bag.positives, bag.p, choice.column, goes_right),
               partition(bag.negatives, bag.q, choice.column, goes_right)};
  };
  if (choice.rule == kFirstSet) {
    BinSet seen{};
    const Bag left = by([&](unsigned bin) {
      seen[bin / 32] |= 1u << bin % 32;
      return choice.right[bin / 32] >> bin % 32 & 1;
    });
    for (std::size_t word = 0; word < kSetWords; ++word) {
      choice.right[word] &= seen[word];
      if (2 * left.size() < bag.size()) choice.right[word] |= ~seen[word];
    }
    return left;
  }
  const int shift = choice.rule / kMissingRight, cut = choice.rule % kBins;
  bool missing = false;
  const Bag left = by([&](int bin) {
    missing |= bin == 0;
    return static_cast<std::uint8_t>(bin - shift) > cut;
  });
  if (!missing) choice.rule = cut + shift + (2 * left.size() < bag.size() ? kMissingRight - 1 : 0);
  return left;
}

template <class Splits>
BaggedTrees grow_tree(const Growth& g, Index number) {
  Random random(g.seed, number);
  const double mass = training_mass(g.positives, g.plan, number);
  std::vector<Row> positives = draw(g, g.positives, number, mass / g.unit, random);
  const double wanted = g.ratio * static_cast<double>(positives.size());
  std::vector<Row> negatives = draw(g, g.negatives, number, wanted, random);
  Splits split(g, random);

  BaggedTrees tree;
  std::vector<std::pair<std::int32_t, Bag>> open;
  const auto add = [&](const Bag& bag) {
    const auto at = static_cast<std::int32_t>(tree.nodes.size());
    const float value = static_cast<float>(bag.p) / static_cast<float>(std::max(bag.size(), 1));
    tree.nodes.push_back({0, at, kLeafRule, value});
    tree.sizes.push_back(bag.size());
    if (bag.p > 0 && bag.q > 0 && bag.size() >= 2 * g.leaf) open.emplace_back(at, bag);
    return at;
  };
  add({positives.data(), negatives.data(), static_cast<std::int32_t>(positives.size()),
       static_cast<std::int32_t>(negatives.size())});
  for (Index step = 0; !open.empty(); ++step) {
    if (step % 64 == 0) checkpoint();
    const auto [at, bag] = open.back();
    open.pop_back();
    Choice choice = split(bag);
    if (choice.column < 0) continue;
    const Bag left = divide(bag, choice);
    if (choice.rule == kFirstSet) {
      choice.rule += static_cast<std::int32_t>(tree.sets.size() / kSetWords);
      tree.sets.insert(tree.sets.end(), choice.right.begin(), choice.right.end());
    }
    const std::int32_t child = add(left);
    add({bag.positives + left.p, bag.negatives + left.q, bag.p - left.p, bag.q - left.q});
    BaggedNode& node = tree.nodes.data()[at];
    node = {choice.column, child, choice.rule, node.value};
  }
  return tree;
}

BaggedTrees joined(const std::vector<BaggedTrees>& trees) {
  std::size_t size = 0;
  for (const BaggedTrees& tree : trees) size += tree.nodes.size();
  if (size > INT32_MAX - kFirstSet) throw std::length_error("The forest has too many nodes.");
  BaggedTrees all;
  all.nodes.reserve(size);
  all.sizes.reserve(size);
  for (const BaggedTrees& tree : trees) {
    const auto root = static_cast<std::int32_t>(all.nodes.size());
    const auto sets = static_cast<std::int32_t>(all.sets.size() / kSetWords);
    all.roots.push_back(root);
    for (BaggedNode node : tree.nodes) {
      node.child += root;
      node.rule += node.rule >= kFirstSet ? sets : 0;
      all.nodes.push_back(node);
    }
    all.sets.insert(all.sets.end(), tree.sets.begin(), tree.sets.end());
    all.sizes.insert(all.sizes.end(), tree.sizes.begin(), tree.sizes.end());
  }
  return all;
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
BaggedTrees Bagging<I>::grow(const Context& ctx, const Growth& g) {
  const auto grow_one = !g.random          ? grow_tree<BestSplits>
                        : g.x.stride == 16 ? grow_tree<RandomSplits<16>>
                        : g.x.stride == 32 ? grow_tree<RandomSplits<32>>
                                           : grow_tree<RandomSplits<64>>;
  std::vector<BaggedTrees> trees(static_cast<std::size_t>(g.plan.trees));
  parallel_for(ctx, g.plan.trees, [&](Index tree) { trees.data()[tree] = grow_one(g, tree); });
  return joined(trees);
}

template struct Bagging<kIsa>;

}  // namespace pufast
