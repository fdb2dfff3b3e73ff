// A table of labels, turned into a line of bytes for each of its columns.
#include <atomic>

#include "passes.hpp"
#include "simd/reduce.hpp"

namespace pufast {
namespace PUFAST_ISA {
namespace {

constexpr Index kGroup = 8;   // rows whose marks in one column make up one word
constexpr Index kBlock = 64;  // rows that fill a cache line of the output

/// Sets byte `place` of each column's word if the row is labeled there. Nonzero if a cell is stray.
template <class Cell>
PUFAST_INLINE Cell mark_row(const char* row, Index cols, const Cell* values, Index place,
                            std::uint64_t* __restrict words) {
  std::uint8_t bytes[kGroup] = {};
  bytes[place] = 1;
  const auto mark = bit_cast<std::uint64_t>(load<Vec<std::uint8_t, kGroup>>(bytes));
  const Cell unlabeled = values[0], labeled = values[1];
  Cell stray = 0;
  for (Index j = 0; j < cols; ++j) {
    Cell cell;
    std::memcpy(&cell, row + j * Index{sizeof cell}, sizeof cell);
    words[j] |= cell == labeled ? mark : 0;
    stray |= static_cast<Cell>((cell != labeled) & (cell != unlabeled));
  }
  return stray;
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
      std::fill_n(words.data(), cols * kBlock / kGroup, 0);
      Cell stray = 0;
      for (Index i = 0; i < count; ++i, row += cols * table.cell_bytes) {
        stray |= mark_row(row, cols, values, i % kGroup, &words[i / kGroup * cols]);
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
