// A small thread pool that survives fork, and whose work can be interrupted.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pufast {

using Index = std::int64_t;

struct Context {
  int threads = 1;
  /// Called on the calling thread every few hundredths of a second. It throws to stop the work.
  void (*poll)() = nullptr;
};

/// Throws if the work under way was stopped. A task that can run for long calls it at least every
/// few milliseconds; a call costs about as much as reading the clock.
void checkpoint();

void run_tasks(const Context& ctx, Index tasks, void (*run)(const void*, Index), const void* body);

/// Calls body(task) once for each task in [0, tasks), and rethrows the first exception.
///
/// The calling thread works too, and takes whatever the others have not started, so a busy machine
/// costs no waiting. Which thread runs a task varies: for repeatable sums, give each task its own
/// accumulator and add them in task order.
template <class Body>
void parallel_for(const Context& ctx, Index tasks, const Body& body) {
  run_tasks(
      ctx, tasks, [](const void* erased, Index task) { (*static_cast<const Body*>(erased))(task); },
      &body);
}

/// Divides [0, size) among tasks. It depends only on its arguments, so results repeat bit for bit.
class Split {
 public:
  /// `work` counts the multiply-adds of the whole job, and `setup` those that each task spends on
  /// its own accumulator. Every boundary is a multiple of `grain`.
  Split(const Context& ctx, Index size, double work, double setup = 0, Index grain = 1)
      : size_(size), grain_(grain), grains_((size + grain - 1) / grain) {
    constexpr double kLeastWork = 1e5;  // below this, waking a thread costs more than it saves
    const double threads = ctx.threads;
    const double affordable = work / (kLeastWork + 2 * setup);
    // Several tasks a thread even out their speeds, where tasks are cheap to set up.
    const double each = std::clamp(work / (threads * (kLeastWork + 100 * setup)), 1.0, 8.0);
    const Index wanted = ctx.threads == 1 ? 1 : ctx.threads * static_cast<Index>(each);
    tasks_ = std::max<Index>(1, std::min({wanted, static_cast<Index>(affordable), grains_}));
  }

  Index tasks() const { return tasks_; }
  Index begin(Index task) const { return std::min(size_, grains_ * task / tasks_ * grain_); }
  Index end(Index task) const { return begin(task + 1); }

 private:
  Index size_, grain_, grains_, tasks_;
};

}  // namespace pufast
