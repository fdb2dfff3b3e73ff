// Passes over a sparse matrix. Scores come from its rows and sums from a copy by columns, because
// scattering rows into a gradient would take atomics, whose order changes from run to run.
#include "steps.cuh"

namespace pufast::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kStepRows = 64;  // that a block of group_steps_kernel takes at a time

/// Lanes that share a line: about as many as the mean line has entries.
int lanes_for(const Lines& lines) {
  return power_of_two(lines.stored / std::max<Index>(lines.count, 1), kWarp);
}

/// Adds up term(index, value, sums) over `line`, in each of the `lanes` lanes that share it.
/// The whole warp must call; a line past the end is empty.
template <int Size, class Term>
__device__ __forceinline__ void sum_line(const Lines& lines, Index line, int lanes,
                                         const Term& term, double (&sums)[Size]) {
  for (int k = 0; k < Size; ++k) sums[k] = 0;
  if (line < lines.count) {
    const Index end = lines.starts[line + 1];
    for (Index entry = lines.starts[line] + thread() % lanes; entry < end; entry += lanes) {
      term(__ldg(lines.indices + entry), value_at(lines, entry), sums);
    }
  }
  for (int k = 0; k < Size; ++k) sums[k] = group_sum(sums[k], lanes);
}

/// A line's products with the Size rows of a dense matrix.
template <int Size>
struct Products {
  static constexpr int kSize = Size;
  const double* vectors;
  Index length;

  __host__ __device__ int size() const { return Size; }
  __device__ void operator()(Index index, double value, double* sums) const {
    for (int k = 0; k < Size; ++k) sums[k] += value * __ldg(vectors + k * length + index);
  }
};

/// Its products with the vectors of a group. Entry i of vector k is at i * step + k * apart.
struct GroupProducts {
  static constexpr int kSize = kGroupLines;
  const double* vectors;
  Index step, apart;
  int lines;

  __host__ __device__ int size() const { return lines; }
  __device__ void operator()(Index index, double value, double* sums) const {
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      if (k < lines) sums[k] += value * __ldg(vectors + index * step + k * apart);
    }
  }
};

struct Moments {
  static constexpr int kSize = kMoments;
  const double* weight;

  __host__ __device__ int size() const { return kSize; }
  __device__ void operator()(Index row, double value, double* sums) const {
    observe(value, 0, weight ? weight[row] : 1.0, sums);
  }
};

/// A warp scores 32 rows, a group of lanes at a time, and then each lane takes the step for one.
/// Writes the rows' factors, and each block's Scores x kTotals sums of those and of the parts.
template <int Scores>
__global__ void __launch_bounds__(kThreads, Scores == 1 ? 6 : 4)
    sparse_rows_kernel(const Lines rows, Index cols, int lanes, const Pass pass, double* factors,
                       double* partials) {
  const bool sums_rows = pass.step != Pass::Step::score;
  const Products<Scores> products{static_cast<const double*>(pass.slopes), cols};
  const int place = thread() % lanes;
  double totals[Scores + kParts] = {};
  for (Index row = grid_thread(); row - thread() % kWarp < rows.count; row += grid_threads()) {
    RowStep<Scores> step;
    if (row < rows.count) step.fetch(pass, rows.count, row);
    double z[Scores] = {};
    for (int turn = 0; turn < lanes; ++turn) {
      double sums[Scores];
      sum_line(rows, row - place + turn, lanes, products, sums);
      if (turn != place) continue;
      for (int k = 0; k < Scores; ++k) z[k] = sums[k] + pass.intercepts[k];
    }
    if (row >= rows.count) continue;
    step.apply(pass, rows.count, row, z, totals + Scores);
    if (sums_rows) {
      for (int k = 0; k < Scores; ++k) {
        factors[k * rows.count + row] = z[k];
        totals[k] += z[k];
      }
    }
  }
  if (sums_rows) {
    double* const out = partials + Index{blockIdx.x} * Scores * kTotals;
    for (int k = 0; k < Scores + kParts; ++k) {
      const double sum = block_sum(totals[k]);
      if (thread() == 0) out[k < Scores ? k * kTotals : 1 + k - Scores] = sum;
    }
    if (Scores == 2 && thread() < kParts) out[kTotals + 1 + thread()] = 0;
  }
}

/// Replaces the products in z, which is rows x lines, by the rows' factors. Each block writes
/// lines x kTotals sums.
__global__ void __launch_bounds__(GroupStep::kThreads, 3)
    group_steps_kernel(const __grid_constant__ Group group, Index rows, double* z,
                       double* partials) {
  GroupStep step(group);
  const int lines = group.lines;
  for (Index row = Index{blockIdx.x} * kStepRows; row < rows; row += Index{gridDim.x} * kStepRows) {
    double* const own = z + row * lines;
    step.apply(
        rows, row, at_most(kStepRows, rows - row),
        [&](int line, int i) { return own[i * lines + line]; },
        [&](int line, int i, double factor) { own[i * lines + line] = factor; });
  }
  step.finish(partials + Index{blockIdx.x} * lines * kTotals, kTotals);
}

/// Moves each line's totals to their place behind its slopes. A block takes a line.
__global__ void place_totals_kernel(const double* totals, Index cols, double* out) {
  if (thread() >= kTotals) return;
  out[blockIdx.x * (cols + kTotals) + cols + thread()] = totals[blockIdx.x * kTotals + thread()];
}

/// partials is pieces x term.size().
template <class Term>
__global__ void __launch_bounds__(kThreads)
    sum_pieces_kernel(const Lines pieces, int lanes, const Term term, double* partials) {
  for (Index at = grid_thread(); (at - thread() % kWarp) / lanes < pieces.count;
       at += grid_threads()) {
    const Index piece = at / lanes;
    double sums[Term::kSize];
    sum_line(pieces, piece, lanes, term, sums);
    if (piece >= pieces.count || thread() % lanes != 0) continue;
#pragma unroll
    for (int k = 0; k < Term::kSize; ++k) {
      if (k < term.size()) partials[piece * term.size() + k] = sums[k];
    }
  }
}

/// out[j * col_step + k * sum_step] = the sum over column j's pieces of partials[piece][k].
__global__ void __launch_bounds__(kThreads)
    join_pieces_kernel(const Columns columns, const double* __restrict__ partials, Index size,
                       double* out, Index col_step, Index sum_step) {
  for (Index at = grid_thread(); at < columns.count * size; at += grid_threads()) {
    const Index col = at / size, k = at % size, end = columns.first_piece[col + 1];
    double sum = 0;
    for (Index piece = columns.first_piece[col]; piece < end; ++piece) {
      sum += partials[piece * size + k];
    }
    out[col * col_step + k * sum_step] = sum;
  }
}

/// The column that a piece is part of.
__device__ Index column_of(const Columns& columns, Index piece) {
  Index low = 0, high = columns.count;
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    (columns.first_piece[middle] <= piece ? low : high) = middle;
  }
  return low;
}

/// A warp takes a piece of column j, and adds its rows, one after another, to its own copy of row j
/// of the Gram matrix. A row repeats no column, so the lanes never meet.
__global__ void __launch_bounds__(kThreads)
    sparse_gram_kernel(const Lines rows, const Columns columns, const double* weight,
                       double* partials) {
  const Lines& pieces = columns.pieces;
  const int lane = thread() % kWarp;
  for (Index piece = grid_thread() / kWarp; piece < pieces.count; piece += grid_threads() / kWarp) {
    const Index col = column_of(columns, piece), end = pieces.starts[piece + 1];
    double* const sums = partials + piece * (columns.count + 1);
    double total = 0;
    for (Index first = pieces.starts[piece]; first < end; first += kWarp) {
      // Each lane looks up one row, so that the waits for memory overlap.
      Index own_begin = 0, own_end = 0;
      double own_scale = 0;
      if (first + lane < end) {
        const Index row = pieces.indices[first + lane];
        if (weight[row] != 0) {
          own_scale = weight[row] * value_at(pieces, first + lane);
          own_begin = rows.starts[row];
          own_end = rows.starts[row + 1];
        }
      }
      total += own_scale;
      for (unsigned left = __ballot_sync(kAllLanes, own_end > own_begin); left; left &= left - 1) {
        const int owner = __ffs(static_cast<int>(left)) - 1;
        const double scale = __shfl_sync(kAllLanes, own_scale, owner);
        const Index row_begin = __shfl_sync(kAllLanes, own_begin, owner);
        const Index row_end = __shfl_sync(kAllLanes, own_end, owner);
        for (Index entry = row_begin + lane; entry < row_end; entry += kWarp) {
          const Index other = rows.indices[entry];
          if (other >= col) sums[other] += scale * value_at(rows, entry);
        }
        __syncwarp();  // another lane may have the same column in the next row
      }
    }
    total = group_sum(total);
    if (lane == 0) sums[columns.count] = total;
  }
}

void join_pieces(const Context& ctx, const Columns& columns, const double* partials, Index size,
                 double* out, Index col_step, Index sum_step) {
  const Index tasks = ceil_div(columns.count * size, kThreads);
  launch(ctx, join_pieces_kernel, grid_for(ctx, join_pieces_kernel, kThreads, tasks), kThreads,
         columns, partials, size, out, col_step, sum_step);
}

/// The sums of `term` over each line, in scratch memory: lines x term.size().
template <class Term>
double* sum_pieces(const Context& ctx, const Lines& pieces, const Term& term) {
  const auto kernel = sum_pieces_kernel<Term>;
  const int lanes = lanes_for(pieces);
  const Index blocks = grid_for(ctx, kernel, kThreads, ceil_div(pieces.count * lanes, kThreads));
  double* const sums = ctx.scratch(pieces.count * term.size());
  launch(ctx, kernel, blocks, kThreads, pieces, lanes, term, sums);
  return sums;
}

/// out[k * sum_step + j] = the k-th sum of `term` over column j.
template <class Term>
void sum_columns(const Context& ctx, const Columns& columns, const Term& term, double* out,
                 Index sum_step) {
  join_pieces(ctx, columns, sum_pieces(ctx, columns.pieces, term), term.size(), out, 1, sum_step);
}

/// Adds up the blocks' lines x kTotals sums, into their places in a pass's output.
void sum_totals(const Context& ctx, const double* partials, Index blocks, int lines, Index cols,
                double* out) {
  double* const totals = ctx.scratch(lines * kTotals);
  sum_partials(ctx, partials, blocks, lines * kTotals, totals);
  launch(ctx, place_totals_kernel, lines, kWarp, totals, cols, out);
}

template <int Scores>
void run_with(const Context& ctx, const Lines& rows, const Columns& columns, const Pass& pass) {
  const bool sums_rows = pass.step != Pass::Step::score;
  const auto kernel = sparse_rows_kernel<Scores>;
  const Index blocks = grid_for(ctx, kernel, kThreads, ceil_div(rows.count, kThreads));
  double* const factors = sums_rows ? ctx.scratch(Scores * rows.count) : nullptr;
  double* const partials = sums_rows ? ctx.scratch(blocks * Scores * kTotals) : nullptr;
  launch(ctx, kernel, blocks, kThreads, rows, columns.count, lanes_for(rows), pass, factors,
         partials);
  if (sums_rows) {
    sum_totals(ctx, partials, blocks, Scores, columns.count, pass.out);
    sum_columns(ctx, columns, Products<Scores>{factors, rows.count}, pass.out,
                columns.count + kTotals);
  }
}

}  // namespace

void run_pass(const Context& ctx, const Lines& rows, const Columns& columns, const Pass& pass) {
  pass.scores == 1 ? run_with<1>(ctx, rows, columns, pass) : run_with<2>(ctx, rows, columns, pass);
}

void run_pass(const Context& ctx, const Lines& rows, const Columns& columns, const Group& group) {
  const Pass& first = group.passes[0];
  const Index cols = columns.count;
  const auto slopes = static_cast<const double*>(first.slopes);
  double* const z = sum_pieces(ctx, rows, GroupProducts{slopes, 1, cols, group.lines});

  const Block block{GroupStep::kThreads};
  const Index blocks = grid_for(ctx, group_steps_kernel, block, ceil_div(rows.count, kStepRows));
  double* const partials = zeroed(ctx, blocks * group.lines * kTotals);
  launch(ctx, group_steps_kernel, blocks, block, group, rows.count, z, partials);
  if (first.step == Pass::Step::score) return;

  sum_totals(ctx, partials, blocks, group.lines, cols, first.out);
  sum_columns(ctx, columns, GroupProducts{z, group.lines, 1, group.lines}, first.out,
              cols + kTotals);
}

void column_moments(const Context& ctx, const Columns& columns, const double* weight, double* out) {
  sum_columns(ctx, columns, Moments{weight}, out, columns.count);
}

void gram(const Context& ctx, const Lines& rows, const Columns& columns, const double* weight,
          double* out) {
  const Index size = columns.count + 1, tasks = ceil_div(columns.pieces.count * kWarp, kThreads);
  double* const partials = zeroed(ctx, columns.pieces.count * size);
  launch(ctx, sparse_gram_kernel, grid_for(ctx, sparse_gram_kernel, kThreads, tasks), kThreads,
         rows, columns, weight, partials);
  join_pieces(ctx, columns, partials, size, out, size, 1);
}

}  // namespace pufast::gpu
