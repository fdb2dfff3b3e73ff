// The two ways to split a node: the best cut of a few columns, or a random cut of many.
#pragma once

#include <array>
#include <numeric>
#include <tuple>

#include "simd/bags.hpp"

namespace pufast::PUFAST_ISA {

using BinSet = std::array<std::uint32_t, kSetWords>;

struct Choice {
  std::int32_t column = -1;  ///< -1 if the node cannot be split
  std::int32_t rule = 0;     ///< kFirstSet for `right`
  BinSet right{};
};

/// Moves a random one of the items from `at` on to `at`, and returns it.
inline std::int32_t take(std::vector<std::int32_t>& items, Index at, Random& random) {
  std::int32_t* const all = items.data();
  std::swap(all[at], all[at + random.below(static_cast<Index>(items.size()) - at)]);
  return all[at];
}

/// The fall in Gini's index, up to a factor that is the same for every split of the node.
PUFAST_INLINE float gain_of(const Bag& bag, std::int32_t p, std::int32_t q) {
  const auto excess = static_cast<float>(p * bag.q - q * bag.p);
  return excess * excess / static_cast<float>(std::max((p + q) * (bag.size() - p - q), 1));
}

class BestSplits {
 public:
  BestSplits(const Growth& g, Random& random)
      : g_(g), random_(random), columns_(static_cast<std::size_t>(g.x.cols)) {
    std::iota(columns_.begin(), columns_.end(), 0);
  }

  /// Goes on past the usual number of columns until one can be split.
  Choice operator()(const Bag& bag) {
    best_ = {};
    gain_ = -1;
    for (Index k = 0; k < g_.x.cols && (k < g_.columns || best_.column < 0); ++k) {
      const std::int32_t column = take(columns_, k, random_);
      count(bag, column);
      if (size_ > 1) g_.categorical[column] ? cut_levels(bag, column) : cut_values(bag, column);
    }
    return best_;
  }

 private:
  struct Cell {
    std::int32_t bin, p, q;
  };

  /// Fills cells_ with the bins that the node has, in rising order.
  void count(const Bag& bag, Index column) {
    std::uint64_t present[kBins / 64] = {};
    const auto add = [&](const Row* rows, Index size, std::uint32_t one) {
      for (Index i = 0; i < size; ++i) {
        const unsigned bin = rows[i][column];
        counts_[bin] += one;
        present[bin / 64] |= std::uint64_t{1} << bin % 64;
      }
    };
    add(bag.positives, bag.p, 1 << 16);
    add(bag.negatives, bag.q, 1);
    int size = 0;
    for (int word = 0; word < kBins / 64; ++word) {
      for (std::uint64_t bits = present[word]; bits; bits &= bits - 1) {
        const int bin = 64 * word + __builtin_ctzll(bits);
        const auto both = static_cast<std::int32_t>(std::exchange(counts_[bin], 0));
        cells_[size++] = {bin, both >> 16, both & 0xffff};
      }
    }
    size_ = size;
  }

  /// The best place to end the left side, which starts at cell `first`; -1 if none is allowed.
  std::pair<int, float> scan(const Bag& bag, int first, int last) const {
    const auto leaf = static_cast<std::int32_t>(g_.leaf);
    std::pair<int, float> best{-1, -1.0f};
    std::int32_t p = 0, q = 0;
    for (int k = first; k < last; ++k) {
      p += cells_[k].p;
      q += cells_[k].q;
      const bool allowed = (p + q >= leaf) & (bag.size() - p - q >= leaf);
      const float gain = allowed ? gain_of(bag, p, q) : -1.0f;
      best.first = gain > best.second ? k : best.first;
      best.second = std::max(gain, best.second);
    }
    return best;
  }

  /// The missing values try both sides. A cut lies midway between the bins beside it.
  void cut_values(const Bag& bag, std::int32_t column) {
    for (int right = 0; right <= (cells_[0].bin == 0); ++right) {
      const auto [k, gain] = scan(bag, right, size_ - 1);
      if (gain <= gain_) continue;
      const int cut = cells_[k].bin == 0 ? 0 : (cells_[k].bin + cells_[k + 1].bin - 1) / 2;
      gain_ = gain;
      best_ = {column, right ? kMissingRight + cut - 1 : cut, {}};
    }
  }

  /// The best set is a run of the levels in the order of their shares of positives.
  void cut_levels(const Bag& bag, std::int32_t column) {
    std::sort(cells_, cells_ + size_, [](const Cell& a, const Cell& b) {
      return std::pair(a.p * b.q, a.bin) < std::pair(b.p * a.q, b.bin);
    });
    auto [k, gain] = scan(bag, 0, size_ - 1);
    if (k < 0) return;
    // Chance gains 2/3 of a chi-square for each level. Uncharged, many levels would always win.
    const auto charge = static_cast<float>(2 * Index{size_ - 2} * bag.p * bag.q / (3 * bag.size()));
    gain = std::max(gain - charge, 0.0f);
    if (gain <= gain_) return;
    gain_ = gain;
    best_ = {column, kFirstSet, {}};
    for (++k; k < size_; ++k) best_.right.data()[cells_[k].bin / 32] |= 1u << cells_[k].bin % 32;
  }

  const Growth& g_;
  Random& random_;
  std::vector<std::int32_t> columns_;
  std::uint32_t counts_[kBins] = {};
  Cell cells_[kBins];
  int size_ = 0;
  Choice best_;
  float gain_ = -1;
};

/// Tries a block of `Width` columns at once, each in a lane of the vectors.
///
/// A lane's key is its bin times an odd factor, plus a shift, modulo 256. For a category both are
/// random, which shuffles the levels. For a number the factor is 1 and the shift 0 or -1, which
/// puts the missing values first or last. The cut is uniform between the node's extreme keys.
template <int Width>
class RandomSplits {
 public:
  RandomSplits(const Growth& g, Random& random)
      : g_(g), random_(random), blocks_(static_cast<std::size_t>(g.x.stride / Width)) {
    std::iota(blocks_.begin(), blocks_.end(), 0);
    for (int i = 0; i < kNoise + Width; ++i) noise_[i] = static_cast<std::uint8_t>(random.next());
    levels_.resize(static_cast<std::size_t>(g.x.stride));
    for (Index j = 0; j < g.x.cols; ++j) levels_.data()[j] = g.categorical[j] ? 0xff : 0;
    any_levels_ = std::count(levels_.begin(), levels_.end(), 0xff) > 0;
    const auto blocks = static_cast<Index>(blocks_.size());
    tried_ = std::min(blocks, (2 * g.columns + Width - 1) / Width);
    share_ = static_cast<std::int32_t>(256 * g.columns * blocks / (tried_ * g.x.cols));
  }

  /// A share of the lanes of some blocks compete. The others count if none of those can be split.
  Choice operator()(const Bag& bag) {
    std::int32_t best = 0, column = -1;
    std::uint8_t factor = 1, shift = 0, cut = 0;
    for (Index k = 0; k < static_cast<Index>(blocks_.size()) && (k < tried_ || !best); ++k) {
      const Index first = Index{take(blocks_, k, random_)} * Width;
      const std::uint64_t draws = random_.next();
      const auto noise = [&](int which) { return noise_ + (draws >> 16 * which) % kNoise; };
      for (int lane = 0; lane < Width; lane += kLanesOf<V>) {
        const V levels = load<V>(levels_.data() + first + lane), bits = load<V>(noise(1) + lane);
        store(factor_ + lane, (load<V>(noise(0) + lane) & levels) | 1);
        store(shift_ + lane, (bits & levels) | (-(bits & 1) & ~levels));
        any_levels_ ? try_lanes<true>(bag, first, lane, noise(2))
                    : try_lanes<false>(bag, first, lane, noise(2));
      }
      if (const std::int32_t merit = best_lane(bag, first, noise(3)); merit > best) {
        const int lane = merit % 64;
        best = merit;
        column = static_cast<std::int32_t>(first + lane);
        std::tie(factor, shift, cut) = std::tuple(factor_[lane], shift_[lane], cut_[lane]);
      }
    }
    if (column < 0 || !g_.categorical[column]) {
      return {column, cut + (shift ? kMissingRight : 0), {}};
    }
    Choice choice{column, kFirstSet, {}};
    for (unsigned bin = 0; bin < kBins; ++bin) {
      const bool right = static_cast<std::uint8_t>(bin * factor + shift) > cut;
      choice.right[bin / 32] |= std::uint32_t{right} << bin % 32;
    }
    return choice;
  }

 private:
  static constexpr int kNoise = 1024;
  using V = Vec<std::uint8_t, std::min(Width, kLanes<std::uint8_t>)>;

  /// Draws these lanes' cuts, and counts the rows of each class that fall to their left.
  template <bool Levels>
  void try_lanes(const Bag& bag, Index first, int lane, const std::uint8_t* noise) {
    const V factor = load<V>(factor_ + lane), shift = load<V>(shift_ + lane);
    const auto key = [=](Row row) {
      const V bins = load<V>(row + first + lane);
      return Levels ? bins * factor + shift : bins + shift;
    };
    V low = broadcast<V>(255), high{};
    const auto widen = [&](const Row* rows, Index size) {
      for (Index i = 0; i < size; ++i) {
        const V keys = key(rows[i]);
        low = keys < low ? keys : low;
        high = keys > high ? keys : high;
      }
    };
    widen(bag.positives, bag.p);
    widen(bag.negatives, bag.q);
    std::uint8_t bytes[kLanesOf<V>];
    store(bytes, high - low);
    for (int k = 0; k < kLanesOf<V>; ++k) {
      bytes[k] = static_cast<std::uint8_t>(bytes[k] * noise[lane + k] >> 8);
    }
    const V cut = low + load<V>(bytes);
    store(cut_ + lane, cut);
    const auto count = [&](const Row* rows, Index size, std::uint16_t* left) {
      std::uint16_t totals[kLanesOf<V>] = {};
      for (Index begin = 0; begin < size; begin += 255) {  // as many as a byte can count
        V some{};
        for (Index i = begin, end = std::min(size, begin + 255); i < end; ++i) {
          some = key(rows[i]) <= cut ? some + 1 : some;
        }
        store(bytes, some);
        for (int k = 0; k < kLanesOf<V>; ++k) totals[k] += bytes[k];
      }
      std::copy_n(totals, kLanesOf<V>, left);
    };
    count(bag.positives, bag.p, p_ + lane);
    count(bag.negatives, bag.q, q_ + lane);
  }

  /// The greatest merit, or 0 if no lane splits. From its top, a merit's bits say whether the lane
  /// competes, its gain, and which lane it is. The padding never splits, whatever it holds.
  std::int32_t best_lane(const Bag& bag, Index first, const std::uint8_t* noise) const {
    const auto columns = static_cast<int>(std::min<Index>(Width, g_.x.cols - first));
    const auto leaf = static_cast<std::int32_t>(g_.leaf);
    std::int32_t best = 0;
    for (int lane = 0; lane < Width; ++lane) {
      const std::int32_t p = p_[lane], q = q_[lane];
      const std::int32_t gain = bit_cast<std::int32_t>(gain_of(bag, p, q)) >> 8;
      const std::int32_t merit = (noise[lane] < share_ ? 1 << 30 : 0) | (gain + 1) << 6 | lane;
      const bool allowed = (lane < columns) & (std::min(p + q, bag.size() - p - q) >= leaf);
      best = std::max(best, merit & -std::int32_t{allowed});
    }
    return best;
  }

  const Growth& g_;
  Random& random_;
  std::vector<std::int32_t> blocks_;
  std::vector<std::uint8_t> levels_;
  bool any_levels_;
  Index tried_;
  std::int32_t share_;  // out of 256
  std::uint8_t noise_[kNoise + Width], factor_[Width], shift_[Width], cut_[Width];
  std::uint16_t p_[Width], q_[Width];
};

}  // namespace pufast::PUFAST_ISA
