// Runs the threads of a block as fibers; see cuda_runtime.h. Built without the sanitizers, which
// do not follow a change of stack.
#include <ucontext.h>

#include <memory>
#include <random>
#include <string>
#include <vector>

#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

// The stand-in for CuPy keeps these at its current device and stream. Work elsewhere is an error.
extern "C" {
__attribute__((visibility("default"))) int emulated_device = 0;
__attribute__((visibility("default"))) std::uintptr_t emulated_stream = 0;
}

namespace emulation {

void* requested_memory;

namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024;
constexpr std::size_t kStack = 64 * 1024, kMostSharedBytes = 48 * 1024;

enum class State { at_warp, at_block, at_grid, finished };

struct Fiber {
  void* resume[5];
  State state;
  int line;  ///< of the barrier that it waits at
  std::uint64_t offer;
  std::unique_ptr<char[]> stack;
};

Fiber blocks[kResidentBlocks][kMostThreads];
Fiber* fibers;  ///< of the block that is running
void* scheduler[5];
const std::function<void()>* body;
std::uint64_t offers[kWarp];
std::string failure;
bool misplaced = false;

// The compiler's own setjmp and longjmp switch in nanoseconds; swapcontext makes system calls.
[[gnu::noinline]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void pause(State state, int line) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state;
  self.line = line;
  if (!__builtin_setjmp(self.resume)) jump(scheduler);
}

void serve() {
  for (;;) {
    (*body)();
    pause(State::finished, 0);
  }
}

[[gnu::noinline]] void enter(Fiber& fiber) {
  if (fiber.stack) jump(fiber.resume);
  static ucontext_t context;
  fiber.stack.reset(new char[kStack]);
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fiber.stack.get();
  context.uc_stack.ss_size = kStack;
  makecontext(&context, serve, 0);
  setcontext(&context);
}

[[gnu::noinline]] void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) enter(fibers[thread]);
}

/// Whether these threads all wait at the same place.
bool agree(unsigned first, unsigned count) {
  for (unsigned t = first + 1; t < first + count; ++t) {
    if (fibers[t].state == fibers[first].state && fibers[t].line == fibers[first].line) continue;
    failure = "threads " + std::to_string(first) + " and " + std::to_string(t) +
              " diverge, at lines " + std::to_string(fibers[first].line) + " and " +
              std::to_string(fibers[t].line);
    return false;
  }
  return true;
}

bool run_warp(unsigned first, bool backwards) {
  for (;;) {
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      resume(first + (backwards ? kWarp - 1 - lane : lane));
    }
    if (!agree(first, kWarp)) return false;
    if (fibers[first].state != State::at_warp) return true;
    for (unsigned lane = 0; lane < kWarp; ++lane) offers[lane] = fibers[first + lane].offer;
  }
}

/// Runs the block until it ends or waits for the grid.
bool run_block(bool backwards) {
  const unsigned warps = blockDim.x / kWarp;
  do {
    for (unsigned warp = 0; warp < warps; ++warp) {
      if (!run_warp(kWarp * (backwards ? warps - 1 - warp : warp), backwards)) return false;
    }
    if (!agree(0, blockDim.x)) return false;
  } while (fibers[0].state == State::at_block);
  return true;
}

bool refuse(const char* reason) {
  failure = reason;
  return false;
}

bool run_in_turn(bool backwards, std::size_t shared_bytes) {
  std::vector<char> memory;
  fibers = blocks[0];
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
    memory.assign(shared_bytes, '\xff');
    requested_memory = memory.data();
    if (!run_block(backwards = !backwards)) return false;
    if (fibers[0].state == State::at_grid) return refuse("the launch was not cooperative");
  }
  return true;
}

/// The blocks share one copy of each fixed array, which must hold nothing while they wait.
bool run_together(bool backwards) {
  if (gridDim.x > kResidentBlocks) return refuse("too many blocks in cooperative launch");
  do {
    backwards = !backwards;
    for (unsigned turn = 0; turn < gridDim.x; ++turn) {
      blockIdx.x = backwards ? gridDim.x - 1 - turn : turn;
      fibers = blocks[blockIdx.x];
      if (!run_block(backwards)) return false;
    }
    for (unsigned block = 1; block < gridDim.x; ++block) {
      if (blocks[block][0].state != blocks[0][0].state) return refuse("the blocks diverge");
    }
  } while (blocks[0][0].state != State::finished);
  return true;
}

cudaError_t fail(const char* reason) {
  failure = reason;
  return cudaErrorLaunchFailure;
}

}  // namespace

void note_stream(cudaStream_t stream) {
  misplaced |= reinterpret_cast<std::uintptr_t>(stream) != emulated_stream;
}

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  static std::minstd_rand coin;
  const bool backwards = coin() / 256 % 2;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  body = &kernel;
  note_stream(config.stream);
  if (misplaced) {
    misplaced = false;
    return fail("work was queued on another stream than the current one");
  }
  if (gridDim.x == 0 || gridDim.x >> 31 || blockDim.x == 0 || blockDim.x > kMostThreads ||
      blockDim.x % kWarp != 0 || config.dynamicSmemBytes > kMostSharedBytes) {
    return fail("invalid configuration argument");
  }
  const bool cooperative = config.numAttrs == 1 && config.attrs->val.cooperative;
  if (cooperative ? run_together(backwards) : run_in_turn(backwards, config.dynamicSmemBytes)) {
    return cudaSuccess;
  }
  // The fibers are stuck inside the kernel. Their stacks are poisoned, so they are not reused.
  for (auto& block : blocks) {
    for (Fiber& fiber : block) static_cast<void>(fiber.stack.release());
  }
  return cudaErrorLaunchFailure;
}

void wait_for_block(int line) { pause(State::at_block, line); }
void wait_for_grid(int line) { pause(State::at_grid, line); }

const std::uint64_t* exchange(unsigned mask, std::uint64_t value, int line) {
  if (mask != ~0u) __builtin_trap();  // only whole warps are emulated
  fibers[threadIdx.x].offer = value;
  pause(State::at_warp, line);
  return offers;
}

}  // namespace emulation

cudaError_t cudaSetDevice(int device) {
  return device == emulated_device ? cudaSuccess : emulation::fail("not CuPy's current device");
}

const char* cudaGetErrorString(cudaError_t) { return emulation::failure.c_str(); }
