// A table of labels, turned into a line of bytes for each of its columns.
#include <atomic>

#include "passes.hpp"
#include "simd/ahead.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr Index kGroup = 8;     // rows whose marks in one column make up one word
constexpr Index kBlock = 64;    // rows that fill a cache line of the output
constexpr Index kAhead = 4096;  // bytes

/// Adds `mark` to each word whose cell is labeled. Not 0 if a cell has neither value.
template <class Cell, class Word>
PUFAST_INLINE Cell mark_cells(const char* cells, Index count, const Cell* values, Word mark,
                              Word* __restrict words) {
  const Cell unlabeled = values[0], labeled = values[1];
  Ahead(cells, kAhead, count * Index{sizeof(Cell)}).fetch_rows(1);
  Cell stray = 0;
  for (Index j = 0; j < count; ++j) {
    Cell cell;
    std::memcpy(&cell, cells + j * Index{sizeof cell}, sizeof cell);
    const Word found = cell == labeled ? mark : Word{0};
    words[j] = sizeof(Word) == 1 ? found : static_cast<Word>(words[j] | found);
    stray |= static_cast<Cell>((cell != labeled) & (cell != unlabeled));
  }
  return stray;
}

/// The word whose byte at this place in memory is 1.
PUFAST_INLINE std::uint64_t mark_at(Index place) {
  return std::uint64_t{1} << 8 * (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 7 - place : place);
}

template <class Cell>
bool mark_table(const Context& ctx, const LabelTable& table, std::uint8_t* out) {
  const Index rows = table.rows, cols = table.cols;
  Cell values[2];
  std::memcpy(values, table.values, sizeof values);
  std::atomic<bool> sound{true};
  const Split split(ctx, rows, static_cast<double>(rows * cols), 0, kBlock);
  parallel_for(ctx, split.tasks(), [&](Index task) {
    const Buffer<std::uint64_t> words(cols * kBlock / kGroup);
    Pacer pacer;
    for (Index begin = split.begin(task), end = split.end(task); begin < end; begin += kBlock) {
      const Index count = std::min(kBlock, end - begin);
      const char* row = static_cast<const char*>(table.cells) + begin * cols * table.cell_bytes;
      if (cols == 1) {  // it is a line already
        if (mark_cells(row, count, values, std::uint8_t{1}, out + begin)) sound = false;
        continue;
      }
      std::fill_n(words.data(), cols * kBlock / kGroup, 0);
      Cell stray = 0;
      for (Index i = 0; i < count; ++i, row += cols * table.cell_bytes) {
        stray |= mark_cells(row, cols, values, mark_at(i % kGroup), &words[i / kGroup * cols]);
      }
      if (stray) sound = false;
      for (Index j = 0; j < cols; ++j) {
        std::uint64_t line[kBlock / kGroup];
        for (Index g = 0; g < kBlock / kGroup; ++g) line[g] = words[g * cols + j];
        std::memcpy(out + j * rows + begin, line, static_cast<std::size_t>(count));
      }
      pacer.count(count * cols);
    }
  });
  return sound;
}

}  // namespace
}  // namespace PUFAST_ISA

using namespace PUFAST_ISA;

template <Isa I>
bool Passes<I>::label_lines(const Context& ctx, const LabelTable& table, std::uint8_t* out) {
  if (table.cell_bytes == 1) return mark_table<std::uint8_t>(ctx, table, out);
  if (table.cell_bytes == 2) return mark_table<std::uint16_t>(ctx, table, out);
  if (table.cell_bytes == 4) return mark_table<std::uint32_t>(ctx, table, out);
  return table.cell_bytes == 8 && mark_table<std::uint64_t>(ctx, table, out);
}

template struct Passes<kIsa>;

}  // namespace pufast
