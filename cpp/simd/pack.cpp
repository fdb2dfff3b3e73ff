// Packing a dense matrix that is mostly zeros into compressed rows.
#include <algorithm>

#include "passes.hpp"
#include "simd/ahead.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr Index kBlock = 1024;

/// The marks of count <= 64 values in a row.
template <class T>
PUFAST_INLINE Marks mark(const T* from, Index count) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Words = Vec<Word>;
  constexpr Index kBits = 8 * sizeof(Word);
  Words lane_bits;
  for (int lane = 0; lane < kLanes<T>; ++lane) lane_bits[lane] = Word{1} << lane;

  Marks marks{};
  Index j = 0;
  for (Index base = 0; base < count; base += kBits) {
    Words nonzero{}, one{}, bits = lane_bits;
    for (; j + kLanes<T> <= std::min(count, base + kBits); j += kLanes<T>, bits <<= kLanes<T>) {
      const auto values = load<Vec<T>>(from + j);
      nonzero |= bit_cast<Words>(values != 0) & bits;
      one |= bit_cast<Words>(values == 1) & bits;
    }
    marks.nonzero |= std::uint64_t{sum_lanes(nonzero)} << base;
    marks.one |= std::uint64_t{sum_lanes(one)} << base;
  }
  for (; j < count; ++j) {
    marks.nonzero |= std::uint64_t{from[j] != 0} << j;
    marks.one |= std::uint64_t{from[j] == 1} << j;
  }
  return marks;
}

template <class T>
void mark_rows(const Matrix& x, Index begin, Index end, Marks* marks) {
  const Index words = mark_words(x.cols);
  for (Index i = begin; x.layout == Layout::row_major && i < end; ++i) {
    const T* const row = x.data<T>() + i * x.stride;
    Ahead ahead(row, (1 + 1024 / x.cols) * x.stride, x.cols);
    for (Index w = 0; w < words; ++w) {
      const Index count = std::min<Index>(64, x.cols - 64 * w);
      ahead.fetch(static_cast<std::size_t>(count) * sizeof(T));
      marks[i * words + w] = mark(row + 64 * w, count);
    }
  }
  for (Index w = 0; x.layout == Layout::column_major && w < words; ++w) {
    std::uint64_t nonzero[kBlock] = {}, one[kBlock] = {};
    for (Index j = 64 * w; j < std::min(x.cols, 64 * w + 64); ++j) {
      const T* const column = x.data<T>() + j * x.stride + begin;
      const std::uint64_t bit = std::uint64_t{1} << (j % 64);
      for (Index i = 0; i < end - begin; ++i) {
        nonzero[i] |= column[i] != 0 ? bit : 0;
        one[i] |= column[i] == 1 ? bit : 0;
      }
    }
    for (Index i = begin; i < end; ++i) marks[i * words + w] = {nonzero[i - begin], one[i - begin]};
  }
}

/// The ones are known from their marks, so little of a one-hot table is read a second time.
template <class T>
void gather_rows(const Matrix& x, Index begin, Index end, const Marks* marks, T* values,
                 std::int32_t* indices) {
  const Index words = mark_words(x.cols), row_step = x.row_step(), col_step = x.col_step();
  for (Index i = begin; i < end; ++i) {
    const T* const row = x.data<T>() + i * row_step;
    const Index ahead = i + 16 < end ? 16 * row_step : 0;
    for (Index w = 0; w < words; ++w) {
      const Marks own = marks[i * words + w];
      for (std::uint64_t left = own.nonzero; left; left &= left - 1) {
        const int bit = __builtin_ctzll(left);
        const Index j = 64 * w + bit;
        *indices++ = static_cast<std::int32_t>(j);
        if (own.one >> bit & 1) {
          *values++ = 1;
        } else {
          __builtin_prefetch(row + j * col_step + ahead);
          *values++ = row[j * col_step];
        }
      }
    }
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
void Passes<I>::mark_nonzeros(const Context& ctx, const Matrix& x, Marks* marks, Index* indptr) {
  const Index words = mark_words(x.cols);
  for_blocks(ctx, x, [&](Index begin, Index end) {
    (x.single ? mark_rows<float> : mark_rows<double>)(x, begin, end, marks);
    for (Index i = begin; i < end; ++i) {
      Index count = 0;
      for (Index w = 0; w < words; ++w) count += __builtin_popcountll(marks[i * words + w].nonzero);
      indptr[i + 1] = count;
    }
  });
  indptr[0] = 0;
  for (Index i = 0; i < x.rows; ++i) indptr[i + 1] += indptr[i];
}

template <Isa I>
void Passes<I>::gather_nonzeros(const Context& ctx, const Matrix& x, const Marks* marks,
                                const Index* indptr, void* values, std::int32_t* indices) {
  with_value_type(x, [&](auto zero) {
    using T = decltype(zero);
    for_blocks(ctx, x, [&](Index begin, Index end) {
      const Index first = indptr[begin];
      gather_rows(x, begin, end, marks, static_cast<T*>(values) + first, indices + first);
    });
  });
}

template struct Passes<kIsa>;

}  // namespace pufast
