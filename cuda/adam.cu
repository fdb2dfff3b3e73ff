// A minibatch is too little work to launch a kernel for, so one kernel takes step after step.
#include "adam.hpp"
#include "grid.cuh"
#include "steps.cuh"

namespace pufast::gpu {
namespace {

constexpr int kThreads = 256;

/// Each of `lanes` lanes takes its part of a row, or of a column's entries in some rows, times a
/// vector.
struct DenseBatches {
  Dense x;
  const double* centre;

  __device__ double row_times(Index row, const double* slopes, int lanes) const {
    double sum = 0;
    for (Index j = thread() % lanes; j < x.cols; j += lanes) {
      sum += (value_at(x, row * x.row_step + j * x.col_step) - centre[j]) * slopes[j];
    }
    return sum;
  }

  __device__ double column_times(Index col, Index first, Index count, const double* factors,
                                 int lanes) const {
    double sum = 0;
    for (Index i = thread() % lanes; i < count; i += lanes) {
      sum += (value_at(x, (first + i) * x.row_step + col * x.col_step) - centre[col]) * factors[i];
    }
    return sum;
  }
};

struct SparseBatches {
  Lines rows;
  Columns columns;

  __device__ double row_times(Index row, const double* slopes, int lanes) const {
    double sum = 0;
    for (Index at = rows.starts[row] + thread() % lanes; at < rows.starts[row + 1]; at += lanes) {
      sum += value_at(rows, at) * slopes[rows.indices[at]];
    }
    return sum;
  }

  __device__ double column_times(Index col, Index first, Index count, const double* factors,
                                 int lanes) const {
    const Lines& pieces = columns.pieces;
    const Index end = pieces.starts[columns.first_piece[col + 1]];
    Index low = pieces.starts[columns.first_piece[col]];
    for (Index high = end; low < high;) {
      const Index middle = (low + high) / 2;
      if (pieces.indices[middle] < first) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    double sum = 0;
    for (Index at = low + thread() % lanes; at < end && pieces.indices[at] < first + count;
         at += lanes) {
      sum += value_at(pieces, at) * factors[pieces.indices[at] - first];
    }
    return sum;
  }
};

struct Shape {
  Index batches, cols;
  int row_lanes, col_lanes;
};

/// Calls finish(line, sum) in one of the `lanes` lanes that add up part(line), for each line.
template <class Part, class Finish>
__device__ __forceinline__ void for_lines(Index count, int lanes, const Part& part,
                                          const Finish& finish) {
  for (Index at = grid_thread(); (at - thread() % kWarp) / lanes < count; at += grid_threads()) {
    const Index line = at / lanes;
    const double sum = group_sum(line < count ? part(line) : 0.0, lanes);
    if (line < count && thread() % lanes == 0) finish(line, sum);
  }
}

/// `slopes` is room for cols doubles, and `factors` for two batches.
template <class Batches>
__global__ void __launch_bounds__(kThreads, 1)
    adam_kernel(Grid grid, const Batches x, const Shape shape, const AdamSteps s, double* slopes,
                double* factors) {
  double* const theta = s.moments;
  double *const mean = theta + shape.cols + 1, *const square = mean + shape.cols + 1;
  double negative = *s.negative;
  double first_decay = ::pow(0.9, static_cast<double>(s.taken));
  double second_decay = ::pow(0.999, static_cast<double>(s.taken));
  Objective correction = s.unbiased;
  for (int k = 0; k < kParts; ++k) correction.mix[k] = s.negative_mix[k];

  // Entry j of theta, as a slope of the rows themselves and a part of their intercept.
  double intercept[1] = {};
  const auto publish = [&](Index j) {
    if (j < shape.cols) slopes[j] = theta[j] * s.scale[j];
    intercept[0] += j < shape.cols ? -slopes[j] * s.offset[j] : theta[j];
  };
  for (Index j = grid_thread(); j <= shape.cols; j += grid_threads()) publish(j);

  for (Index batch = 0; batch < shape.batches; ++batch) {
    const Index first = batch * s.batch;
    grid.sum(intercept);
    double sums[3] = {};  // of the unbiased risk's factors, of N's, and N itself
    for_lines(
        s.batch, shape.row_lanes,
        [&](Index i) { return x.row_times(first + i, slopes, shape.row_lanes); },
        [&](Index i, double sum) {
          const double z = sum + intercept[0], weight = s.weight[first + i];
          const auto whole = terms_at<1>(s.unbiased, &z, s.label[i]);
          const auto part = terms_at<1>(correction, &z, s.label[i]);
          sums[0] += factors[i] = weight * whole.gradient[0];
          sums[1] += factors[s.batch + i] = weight * part.gradient[0];
          for (int k = 0; k < kParts; ++k) sums[2] += weight * part.parts[k] * correction.mix[k];
        });
    grid.sum(sums);

    const double least = 1 / static_cast<double>(s.taken + batch + 1);
    negative += ::fmin(1.0, ::fmax(s.forgetting, least)) * (sums[2] - negative);
    const bool corrects = !(negative >= -s.beta);
    const double total = corrects ? sums[1] : sums[0], sign = corrects ? -s.discount : 1.0;
    first_decay *= 0.9;
    second_decay *= 0.999;
    intercept[0] = 0;
    for_lines(
        shape.cols + 1, shape.col_lanes,
        [&](Index j) {
          if (j == shape.cols) return 0.0;
          return x.column_times(j, first, s.batch, factors + corrects * s.batch, shape.col_lanes);
        },
        [&](Index j, double sum) {
          const double slope = j < shape.cols ? (sum - total * s.offset[j]) * s.scale[j] : total;
          const double gradient = sign * slope + s.penalty[j] * theta[j];
          mean[j] += 0.1 * (gradient - mean[j]);
          square[j] += 0.001 * (gradient * gradient - square[j]);
          const double size = ::sqrt(square[j] / (1 - second_decay)) + 1e-8;
          theta[j] -= s.rate / (1 - first_decay) * mean[j] / size;
          publish(j);
        });
  }
  if (grid_thread() == 0 && shape.batches > 0) *s.negative = negative;
}

template <class Batches>
void run(const Context& ctx, const Batches& x, Index rows, Index cols, Index stored,
         const AdamSteps& steps) {
  constexpr Index kEach = 4;  // entries for a lane, at least
  const Index batches = rows / steps.batch, each = stored / std::max<Index>(batches, 1) / kEach;
  const Shape shape{batches, cols, power_of_two(each / steps.batch, kWarp),
                    power_of_two(each / cols, kWarp)};
  const Index threads = std::max(steps.batch * shape.row_lanes, (cols + 1) * shape.col_lanes);
  Grid::run(ctx, adam_kernel<Batches>, ceil_div(threads, kThreads), kThreads, x, shape, steps,
            ctx.scratch(cols), ctx.scratch(2 * steps.batch));
}

}  // namespace

void take_steps(const Context& ctx, const Dense& x, const double* centre, const AdamSteps& steps) {
  run(ctx, DenseBatches{x, centre}, x.rows, x.cols, x.rows * x.cols, steps);
}

void take_steps(const Context& ctx, const Lines& rows, const Columns& columns,
                const AdamSteps& steps) {
  run(ctx, SparseBatches{rows, columns}, rows.count, columns.count, rows.stored, steps);
}

}  // namespace pufast::gpu
