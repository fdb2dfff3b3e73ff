// Packing a dense matrix that is mostly zeros into compressed rows.
#include <algorithm>

#include "passes.hpp"
#include "simd/ahead.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr Index kBlock = 1024;

template <class T>
Ahead rows_after(const Matrix& x, Index row) {
  if (x.layout != Layout::row_major) return {};
  return Ahead(x.data<T>(), (row + 1 + 1024 / x.cols) * x.stride, x.cols);
}

/// Bit j is set if from[j] is not 0, for j < count <= 64.
template <class T>
PUFAST_INLINE std::uint64_t mark(const T* from, Index count) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Words = Vec<Word>;
  constexpr Index kBits = 8 * sizeof(Word);
  Words lane_bits;
  for (int lane = 0; lane < kLanes<T>; ++lane) lane_bits[lane] = Word{1} << lane;

  std::uint64_t word = 0;
  Index j = 0;
  for (Index base = 0; base < count; base += kBits) {
    Words found{}, bits = lane_bits;
    for (; j + kLanes<T> <= std::min(count, base + kBits); j += kLanes<T>, bits <<= kLanes<T>) {
      found |= bit_cast<Words>(load<Vec<T>>(from + j) != 0) & bits;
    }
    word |= std::uint64_t{sum_lanes(found)} << base;
  }
  for (; j < count; ++j) word |= std::uint64_t{from[j] != 0} << j;
  return word;
}

template <class T>
void mark_rows(const Matrix& x, Index begin, Index end, std::uint64_t* marks) {
  const Index words = mark_words(x.cols);
  for (Index i = begin; x.layout == Layout::row_major && i < end; ++i) {
    const T* const row = x.data<T>() + i * x.stride;
    rows_after<T>(x, i).fetch_rows(1);
    for (Index w = 0; w < words; ++w) {
      marks[i * words + w] = mark(row + 64 * w, std::min<Index>(64, x.cols - 64 * w));
    }
  }
  for (Index w = 0; x.layout == Layout::column_major && w < words; ++w) {
    std::uint64_t found[kBlock] = {};
    for (Index j = 64 * w; j < std::min(x.cols, 64 * w + 64); ++j) {
      const T* const column = x.data<T>() + j * x.stride + begin;
      const std::uint64_t bit = std::uint64_t{1} << (j % 64);
      for (Index i = 0; i < end - begin; ++i) found[i] |= column[i] != 0 ? bit : 0;
    }
    for (Index i = begin; i < end; ++i) marks[i * words + w] = found[i - begin];
  }
}

/// Calls body(begin, end) on blocks of at most kBlock rows.
template <class Body>
void for_blocks(const Context& ctx, const Matrix& x, const Body& body) {
  const Split split(ctx, x.rows, x.stored());
  parallel_for(ctx, split.tasks(), [&](Index task) {
    for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += kBlock) {
      body(begin, std::min(begin + kBlock, end));
      checkpoint();
    }
  });
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
void Passes<I>::mark_nonzeros(const Context& ctx, const Matrix& x, std::uint64_t* marks,
                              Index* indptr) {
  const Index words = mark_words(x.cols);
  for_blocks(ctx, x, [&](Index begin, Index end) {
    (x.single ? mark_rows<float> : mark_rows<double>)(x, begin, end, marks);
    for (Index i = begin; i < end; ++i) {
      Index count = 0;
      for (Index w = 0; w < words; ++w) count += __builtin_popcountll(marks[i * words + w]);
      indptr[i + 1] = count;
    }
  });
  indptr[0] = 0;
  for (Index i = 0; i < x.rows; ++i) indptr[i + 1] += indptr[i];
}

template <Isa I>
void Passes<I>::gather_nonzeros(const Context& ctx, const Matrix& x, const std::uint64_t* marks,
                                const Index* indptr, void* values, std::int32_t* indices) {
  with_value_type(x, [&](auto zero) {
    using T = decltype(zero);
    for_blocks(ctx, x, [&](Index begin, Index end) {
      const Index words = mark_words(x.cols), row_step = x.row_step(), col_step = x.col_step();
      T* const to = static_cast<T*>(values);
      for (Index i = begin, p = indptr[begin]; i < end; ++i) {
        const T* const row = x.data<T>() + i * row_step;
        rows_after<T>(x, i).fetch_rows(1);
        for (Index w = 0; w < words; ++w) {
          for (std::uint64_t word = marks[i * words + w]; word; word &= word - 1, ++p) {
            const Index j = 64 * w + __builtin_ctzll(word);
            to[p] = row[j * col_step];
            indices[p] = static_cast<std::int32_t>(j);
          }
        }
      }
    });
  });
}

template struct Passes<kIsa>;

}  // namespace pufast
