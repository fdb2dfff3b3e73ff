// A tile: some rows of a dense matrix in shared memory, and the sums that a block takes over them.
//
// A tile is read in packs of 16 bytes. Its copy is asynchronous from sm_80 on, so all of it is in
// flight at once and takes no registers. Several blocks share a multiprocessor, and keep the memory
// bus busy while one of them computes.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstdlib>

#include "device.cuh"
#include "tables.hpp"

namespace pufast::gpu {

constexpr int kTileThreads = 128;
constexpr int kTileBytes = 40 * 1024;

template <class T>
constexpr int kPack = 16 / sizeof(T);

/// The values of neighbouring columns: as many as make 16 bytes of a table of type Stored.
template <class T, class Stored = T>
struct alignas(16) Pack {
  T at[kPack<Stored>];
};

/// A way for a block's threads to cover a rectangle. Thread t starts at item t % span of line
/// t / span, and takes every span-th item of every groups-th line. A few may be left idle.
struct Sharing {
  int span, groups;

  static Sharing of(int length) {
    const int span = std::min(length, kTileThreads);
    return {span, kTileThreads / span};
  }
};

/// Where one thread starts under a Sharing. An idle thread's line is past the end of any tile.
struct Place {
  int item, line;

  __device__ explicit Place(const Sharing& sharing)
      : item(thread() % sharing.span), line(thread() / sharing.span) {
    if (line >= sharing.groups) line = 1 << 16;
  }
};

struct Tiling {
  enum class Copy {
    packs,   ///< every pack is whole and aligned in the matrix too
    across,  ///< value by value, along the rows
    down,    ///< value by value, along the columns
  };
  int rows;   ///< a power of two
  int cols;   ///< whole packs, unless it is the matrix's width
  int pitch;  ///< packs from row to row. It is odd, so eight rows in turn meet no bank twice
  Copy copy;
  Sharing copying, summing;
  std::size_t bytes;
};

constexpr int kLeastRows = 8;  // a column of floats then fills a 32-byte sector

template <class T>
constexpr int bytes_a_pack(int rows, int beside) {
  return 16 * rows + beside * kPack<T>;
}

/// In packs. It is odd, as a pitch is.
template <class T>
constexpr int widest_tile(int rows, int beside, int most_bytes) {
  return (most_bytes / bytes_a_pack<T>(rows, beside) - 1) | 1;
}

/// The tallest tile that holds whole rows, with `beside` more bytes for each of its columns. It
/// takes at most `most_bytes`, which with the kernel's fixed arrays must not pass the 48 KiB that
/// any GPU grants a block.
template <class T>
Tiling tiling_for(const Dense& x, int beside, int most_bytes = kTileBytes) {
  const auto room = [&](int rows) { return widest_tile<T>(rows, beside, most_bytes); };
  Tiling tiling;
  tiling.rows = kTileThreads;
  while (tiling.rows > kLeastRows && x.cols > room(tiling.rows) * kPack<T>) tiling.rows /= 2;
  tiling.cols = at_most(room(tiling.rows) * kPack<T>, x.cols);
  const int packs = static_cast<int>(ceil_div(tiling.cols, kPack<T>));
  tiling.pitch = packs | 1;
  tiling.bytes = static_cast<std::size_t>(tiling.pitch * bytes_a_pack<T>(tiling.rows, beside));
  tiling.summing = Sharing::of(packs);
  if (x.col_step == 1 && x.row_step % kPack<T> == 0 && x.cols % kPack<T> == 0 &&
      reinterpret_cast<std::uintptr_t>(x.values) % 16 == 0) {
    tiling.copy = Tiling::Copy::packs;
    tiling.copying = tiling.summing;
  } else if (std::abs(x.col_step) <= std::abs(x.row_step)) {
    tiling.copy = Tiling::Copy::across;
    tiling.copying = Sharing::of(tiling.cols);
  } else {
    tiling.copy = Tiling::Copy::down;
    tiling.copying = Sharing::of(tiling.rows);
  }
  return tiling;
}

template <class T>
class Tile {
 public:
  __device__ Tile(const Dense& x, const Tiling& tiling)
      : x_(x), tiling_(tiling), place_(tiling.copying) {}

  __device__ Pack<T>* packs() const { return static_cast<Pack<T>*>(shared_memory()); }
  /// The room that tiling_for was asked to leave.
  __device__ void* beside() const { return packs() + tiling_.rows * tiling_.pitch; }

  /// Starts to copy `rows` rows and `cols` columns from (row, col) on. The last pack ends in zeros.
  __device__ void fetch(Index row, int rows, Index col, int cols) const {
    const T* const from = static_cast<const T*>(x_.values) + row * x_.row_step + col * x_.col_step;
    const int pitch = tiling_.pitch * kPack<T>;
    if (tiling_.copy == Tiling::Copy::packs) {
      copy<kPack<T>>(from, {cols / kPack<T>, kPack<T>, kPack<T>}, {rows, x_.row_step, pitch});
    } else {
      const Axis across{cols, x_.col_step, 1}, down{rows, x_.row_step, pitch};
      const bool by_rows = tiling_.copy == Tiling::Copy::across;
      copy<1>(from, by_rows ? across : down, by_rows ? down : across);
      for (int j = cols; thread() < rows && j % kPack<T> != 0; ++j) {
        static_cast<T*>(shared_memory())[thread() * pitch + j] = 0;
      }
    }
    __pipeline_commit();
  }

  /// Waits until the whole block can read the tile.
  __device__ void await() const {
    __pipeline_wait_prior(0);
    __syncthreads();  // the tile is whole
  }

 private:
  struct Axis {
    int size;
    Index from_step;
    int to_step;
  };

  /// Neighbouring threads copy neighbouring items, each of Size values.
  template <int Size>
  __device__ void copy(const T* corner, const Axis items, const Axis lines) const {
    const int groups = tiling_.copying.groups, to_step = groups * lines.to_step;
    const Index from_step = groups * lines.from_step;
    if (place_.line >= lines.size) return;
    for (int item = place_.item; item < items.size; item += tiling_.copying.span) {
      const T* from = corner + item * items.from_step + place_.line * lines.from_step;
      T* to = static_cast<T*>(shared_memory()) + item * items.to_step + place_.line * lines.to_step;
      const auto next = [&] {
        __pipeline_memcpy_async(to, from, Size * sizeof(T));
        from += from_step;
        to += to_step;
      };
      int left = lines.size - place_.line;
#pragma unroll 1
      for (; left > 3 * groups; left -= 4 * groups) {
        for (int k = 0; k < 4; ++k) next();
      }
#pragma unroll 1
      for (; left > 0; left -= groups) next();
    }
  }

  const Dense& x_;
  const Tiling& tiling_;
  Place place_;
};

/// A block's Count running sums for each column. If no thread has more than one pack of columns,
/// they stay in registers until the end. Otherwise each column must have just one thread, so a tile
/// must then be over kTileThreads / 2 packs wide.
template <class T, int Count>
class ColumnSums {
 public:
  /// The k-th sum of column j belongs at out[k * step + j], which starts as 0. Only the first
  /// `count` are written.
  __device__ ColumnSums(const Sharing& summing, double* out, Index step, Index cols,
                        int count = Count)
      : summing_(summing), out_(out), step_(step), cols_(cols), count_(count) {}

  /// Adds to the sums of the pack that starts at this column.
  template <class Real>
  __device__ void add(Index col, const Real (&sums)[kPack<T>][Count]) {
#pragma unroll
    for (int v = 0; v < kPack<T>; ++v) {
#pragma unroll
      for (int k = 0; k < Count; ++k) {
        if (in_registers()) {
          held_[v][k] += sums[v][k];
        } else if (col + v < cols_ && k < count_) {
          out_[k * step_ + col + v] += sums[v][k];
        }
      }
    }
  }

  /// The whole block must call.
  __device__ void finish() {
    __shared__ double of_thread[kTileThreads];
    if (!in_registers()) return;
#pragma unroll
    for (int v = 0; v < kPack<T>; ++v) {
#pragma unroll
      for (int k = 0; k < Count; ++k) {
        if (k >= count_) continue;
        of_thread[thread()] = held_[v][k];
        __syncthreads();
        if (const int col = thread() * kPack<T> + v; col < cols_) {
          double sum = 0;
          for (int g = 0; g < summing_.groups; ++g) sum += of_thread[g * summing_.span + thread()];
          out_[k * step_ + col] = sum;
        }
        __syncthreads();
      }
    }
  }

 private:
  __device__ bool in_registers() const { return cols_ <= summing_.span * kPack<T>; }

  const Sharing& summing_;
  double* out_;
  Index step_, cols_;
  int count_;
  double held_[kPack<T>][Count] = {};
};

}  // namespace pufast::gpu
