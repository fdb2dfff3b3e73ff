// A PU forest: trees that are each grown on a small, balanced bag of binned rows.
#pragma once

#include <vector>

#include "bins.hpp"
#include "isa.hpp"

namespace pufast {

/// The rows fall into parts, and each tree has one of these uses for each part.
enum Use : std::uint8_t { kUnused = 0, kTrains = 1, kHeldOut = 2 };

struct Plan {
  Index trees = 0, parts = 0;
  const std::uint8_t* uses = nullptr;  ///< trees by parts

  Use use(Index tree, Index part) const { return static_cast<Use>(uses[tree * parts + part]); }
};

/// A rule names the bins that go right. Rule c below 256 sends those above c, so missing values go
/// left. Rule 256 + c sends those above c + 1, and the missing values. Rule 512 + k is set k.
constexpr std::int32_t kLeafRule = 255, kMissingRight = 256, kFirstSet = 512;
constexpr int kSetWords = kBins / 32;

struct BaggedNode {
  std::int32_t column;
  std::int32_t child;  ///< the left one, with the right one after it. A leaf is its own child
  std::int32_t rule;
  float value;  ///< the share of positives among the bag's rows that reach it
};

/// Nodes in one numbering, in which children follow their parents.
struct BaggedTrees {
  std::vector<std::int32_t> roots;
  std::vector<BaggedNode> nodes;
  std::vector<std::uint32_t> sets;  ///< kSetWords for each, with a bit for each bin
  std::vector<std::int32_t> sizes;  ///< of the bag at each node; only growing gives them
};

/// The rows that a bag draws one class from, in the order of their parts.
struct Side {
  const Index* rows = nullptr;
  const double* mass = nullptr;   ///< the weight before each row, and that of all
  const Index* starts = nullptr;  ///< where each part's rows start, and the last one's end
};

struct Growth {
  static constexpr Index kMostDrawn = 32767;  ///< of one class, so that products fit 32 bits

  Binned x;
  const std::uint8_t* categorical = nullptr;  ///< a flag for each column
  Plan plan;
  Side positives, negatives;
  double unit = 1;   ///< a bag has one positive for so much weight in the parts that it trains on
  double ratio = 1;  ///< and so many negatives for each positive
  bool random = false;  ///< try one random split of each column, and not its best one
  Index columns = 1;    ///< how many are tried at each node
  Index leaf = 1;       ///< the fewest rows of the bag in a leaf
  std::uint64_t seed = 0;
};

template <Isa I>
struct Bagging {
  /// Grows each tree until its leaves are pure or cannot be split, by Gini's index.
  ///
  /// A tree takes O(b log n) to draw a bag of b of the n rows, and O(b depth columns) to grow. It
  /// depends on the seed and its own number alone: not on the threads, nor on the instruction set.
  static BaggedTrees grow(const Context& ctx, const Growth& growth);
};

/// Throws std::invalid_argument unless every walk through a row of `cols` columns ends at a leaf.
void check_trees(const BaggedTrees& trees, Index cols);

/// out[i] = the mean of row i's leaves, whatever the other rows and the threads.
///
/// Given `part`, each row's part, only the trees that hold it out count, and NaN stands for none.
void mean_of_leaves(const Context& ctx, const BaggedTrees& trees, const Binned& x,
                    const std::int32_t* part, const Plan& plan, double* out);

/// Splits each row's mean of leaves among the columns. out is x.rows by x.cols.
///
/// Each step down a tree credits the column that it splits on with the change in the nodes' values.
/// So a row of out adds up to the mean of its leaves less the mean of the roots. It depends on
/// neither the other rows nor the threads.
void mean_of_paths(const Context& ctx, const BaggedTrees& trees, const Binned& x, double* out);

}  // namespace pufast
