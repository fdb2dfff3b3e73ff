#include "parallel.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

namespace pufast {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollEvery = std::chrono::milliseconds(40);
// Long enough to bridge the Python between two passes, short enough not to starve a neighbour.
constexpr auto kSpinFor = std::chrono::microseconds(300);

// A stall buys this many times its length of working alone, so stalls cost a few percent at most.
constexpr int kRestFactor = 30;
constexpr Clock::duration kLongestRest = std::chrono::milliseconds(500);

struct Stopped {};

struct Job {
  void (*run)(const void*, Index) = nullptr;
  const void* body = nullptr;
  void (*poll)() = nullptr;
  Index tasks = 0;
  std::thread::id caller = std::this_thread::get_id();
  Clock::time_point next_poll = Clock::now() + kPollEvery;
  std::atomic<Index> started{0}, finished{0};
  std::atomic<int> seats{0};
  std::atomic<bool> stopped{false};
  std::exception_ptr error;
  std::mutex mutex;
  std::condition_variable all_finished;

  bool done() const { return finished.load() == tasks; }

  template <class Step>
  void guarded(const Step& step) {
    try {
      step();
    } catch (...) {
      if (!stopped.exchange(true)) error = std::current_exception();
    }
  }

  void poll_if_due() {
    if (!poll || std::this_thread::get_id() != caller || Clock::now() < next_poll) return;
    poll();
    next_poll = Clock::now() + kPollEvery;
  }
};

thread_local Job* current_job = nullptr;

void work_on(Job& job) {
  Job* const outer = current_job;
  current_job = &job;
  for (Index task; (task = job.started.fetch_add(1)) < job.tasks;) {
    job.guarded([&] {
      checkpoint();
      job.run(job.body, task);
    });
    if (job.finished.fetch_add(1) + 1 == job.tasks) {
      const std::lock_guard<std::mutex> lock(job.mutex);
      job.all_finished.notify_one();
    }
  }
  current_job = outer;
}

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/// A caller pauses with `relax` and keeps its core, since on a busy machine giving that up costs a
/// whole time slice. An idle worker yields, in case it shares a core with the caller.
template <class Ready>
void spin_until(const Ready& ready, void (*pause)()) {
  const auto deadline = Clock::now() + kSpinFor;
  while (!ready() && Clock::now() < deadline) pause();
}

void wait_for(Job& job) {
  spin_until([&] { return job.done(); }, relax);
  while (!job.done()) {
    {
      std::unique_lock<std::mutex> lock(job.mutex);
      job.all_finished.wait_for(lock, kPollEvery, [&] { return job.done(); });
    }
    if (!job.stopped) job.guarded([&] { job.poll_if_due(); });
  }
}

/// Workers help with the newest job. A job that they miss is finished by its caller.
class Pool {
 public:
  void offer(const std::shared_ptr<Job>& job, int helpers) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      try {
        for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
      } catch (const std::system_error&) {
        // The system has no more threads to give; those that exist do the work.
      }
      job->seats = helpers;
      job_ = job;
      ++offers_;
    }
    offered_.notify_all();
  }

  /// Whether workers are worth asking. They are not for a while after one has held up its caller,
  /// which is what happens when other processes have the cores.
  bool helpful(Clock::time_point now) const { return now >= rest_until_.load(); }

  void review(Clock::time_point began, Clock::time_point worked, Clock::time_point ended) {
    const auto waited = ended - worked;
    if (waited > kSpinFor && waited > worked - began)
      rest_until_ = ended + std::min(kRestFactor * waited, kLongestRest);
  }

 private:
  void serve() {
    bool seated = false;
    for (std::uint64_t seen = 0;;) {
      const auto fresh = [&] { return offers_.load() != seen; };
      if (seated) spin_until(fresh, [] { std::this_thread::yield(); });
      std::unique_lock<std::mutex> lock(mutex_);
      offered_.wait(lock, fresh);
      seen = offers_;
      const std::shared_ptr<Job> job = job_;
      lock.unlock();
      seated = job->seats.fetch_sub(1) > 0;
      if (seated) work_on(*job);
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::shared_ptr<Job> job_;
  std::atomic<std::uint64_t> offers_{0};
  std::atomic<Clock::time_point> rest_until_{Clock::time_point{}};
  int workers_ = 0;
};

// Never destroyed, since its workers outlive main. A forked child has none of them, and perhaps a
// locked mutex, so it starts a pool of its own.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void checkpoint() {
  Job* const job = current_job;
  if (!job) return;
  if (job->stopped.load(std::memory_order_relaxed)) throw Stopped{};
  job->poll_if_due();
}

void run_tasks(const Context& ctx, Index tasks, void (*run)(const void*, Index), const void* body) {
  if (tasks <= 0) return;
  const auto job = std::make_shared<Job>();
  job->run = run;
  job->body = body;
  job->poll = ctx.poll;
  job->tasks = tasks;
  const auto helpers = static_cast<int>(std::min<Index>(ctx.threads, tasks)) - 1;
  const auto began = Clock::now();
  if (helpers > 0 && pool->helpful(began)) pool->offer(job, helpers);
  work_on(*job);
  const auto worked = Clock::now();
  wait_for(*job);
  pool->review(began, worked, Clock::now());
  // The error leaves the job here, or a worker could be the one to destroy it.
  std::exception_ptr error;
  std::swap(error, job->error);
  if (error) std::rethrow_exception(error);
}

}  // namespace pufast
