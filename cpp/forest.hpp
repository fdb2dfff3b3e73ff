// Prediction by a sum of decision trees that are held as plain arrays.
#pragma once

#include <vector>

#include "matrix.hpp"

namespace pufast {

/// The nodes of all trees, in one numbering. The arrays may come from an untrusted file.
struct ForestArrays {
  Index trees = 0, nodes = 0, words = 0;
  const std::int32_t* roots = nullptr;
  const std::int32_t* column = nullptr;    ///< -1 at a leaf
  const std::int32_t* children = nullptr;  ///< nodes by 2: left, right. Both follow their parent
  const double* value = nullptr;           ///< a leaf's score, or the most that goes left
  const std::uint8_t* missing_left = nullptr;
  /// nodes + 1 offsets into `sets`. A node that has words splits on categories: a whole number
  /// whose bit is set goes left, and any other number right.
  const std::int32_t* set_starts = nullptr;
  const std::uint32_t* sets = nullptr;
};

class Forest {
 public:
  /// Copies the arrays. Throws std::invalid_argument unless every walk ends at a finite leaf.
  explicit Forest(const ForestArrays& arrays);

  /// out[i] = the sum of row i's leaves, in the order of the trees, whatever the other rows and
  /// the threads. NaN is missing. Throws std::invalid_argument if x lacks a column that is used.
  void scores(const Context& ctx, const Matrix& x, double* out) const;

  /// How many nodes there are.
  Index size() const { return static_cast<Index>(nodes_.size()); }

  /// The columns that some node splits on, in rising order.
  const std::vector<std::int32_t>& columns() const { return columns_; }

  /// Splits each row's score among columns(), and returns the part that all rows share.
  ///
  /// out is x.rows by columns().size(). A node's mean is that of its children, weighted by their
  /// `counts` of training rows, or equally if both are 0. Each step down a tree credits the column
  /// that it splits on with the change in the mean. Otherwise it is as for scores().
  double contributions(const Context& ctx, const Matrix& x, const std::uint32_t* counts,
                       double* out) const;

 private:
  /// A leaf is its own child.
  struct Node {
    double value;
    std::int32_t slot, child[2], missing, set_start, set_words;
  };

  template <bool Categories>
  std::int32_t child_for(const Node& node, double x) const;
  template <bool Categories>
  void add_tree(std::int32_t root, const double* rows, double* sums) const;
  template <class T>
  void gather(const Matrix& x, Index begin, Index count, double* rows) const;
  template <class Body>
  void for_each_block(const Context& ctx, const Matrix& x, const Body& body) const;

  std::vector<Node> nodes_;
  std::vector<std::int32_t> roots_, columns_;  // a node's slot is a position in columns_
  std::vector<std::uint32_t> sets_;
  Index width_ = 1;
};

}  // namespace pufast
