// Blocks run one after another. Within a block each warp runs as far as it may before the next starts, and each lane
// likewise within its warp: the legal schedule that is hardest on a missing barrier.
#include <whorl/emulator/control.h>
#include <whorl/emulator/device.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/fiber.h>
#include <whorl/emulator/observer.h>
#include <whorl/emulator/shared_memory.h>
#include <whorl/emulator/threads.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming, bugprone-throwing-static-initialization)
uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;
// NOLINTEND(readability-identifier-naming, bugprone-throwing-static-initialization)

namespace whorl::emulator {
namespace {

enum class State : std::uint8_t { ready, at_warp_barrier, at_block_barrier, finished };

struct Thread {
  uint3 index{};
  int lane = 0;
  State state = State::ready;
  Fiber* fiber = nullptr;  ///< A thread holds a fiber only from its first barrier to its end.
  int barrier_line = 0;
  unsigned mask = 0;
  int source = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

uint3 unflatten(std::size_t flat, dim3 size) {
  return {static_cast<unsigned>(flat % size.x), static_cast<unsigned>(flat / size.x % size.y),
          static_cast<unsigned>(flat / size.x / size.y)};
}

ThreadPosition thread_position;

std::string coordinates(std::size_t flat, dim3 size) {
  const auto [x, y, z] = unflatten(flat, size);
  if (size.y * size.z == 1) return std::to_string(x);
  std::string text = "(";
  text += std::to_string(x) + ", " + std::to_string(y);
  if (size.z > 1) text.append(", ").append(std::to_string(z));
  return text + ")";
}

bool names(unsigned mask, int lane) { return (mask >> lane & 1U) != 0; }

/// Completes each shuffle or warp barrier at which all lanes that have not exited are waiting.
bool release_lanes(std::span<Thread> warp) {
  bool released = false;
  for (const Thread& first : warp) {
    if (first.state != State::at_warp_barrier) continue;
    const unsigned mask = first.mask;
    unsigned arrived = 0;
    unsigned living = 0;
    for (const Thread& thread : warp) {
      if (thread.state != State::finished) living |= 1U << thread.lane;
      if (thread.state == State::at_warp_barrier && thread.mask == mask) arrived |= 1U << thread.lane;
    }
    if (arrived != (mask & living)) continue;
    for (Thread& thread : warp) {
      if (!names(arrived, thread.lane)) continue;
      // What an absent lane gives is undefined on a GPU, and NaN here.
      thread.received = names(arrived, thread.source) ? warp[thread.source].sent : ~std::uint64_t{0};
      thread.state = State::ready;
    }
    released = true;
    ++thread_position.warp_barriers;
  }
  return released;
}

class Scheduler {
 public:
  void run_grid(dim3 grid, dim3 block, const std::function<void()>& body) {
    gridDim = grid;
    blockDim = block;
    body_ = &body;
    order_ = settings().order;
    threads_.resize(std::size_t{block.x} * block.y * block.z);
    for (std::size_t flat = 0; flat < threads_.size(); ++flat) {
      threads_[flat] = {.index = unflatten(flat, block), .lane = static_cast<int>(flat % warpSize)};
    }
    arrange(block_turns_, std::size_t{grid.x} * grid.y * grid.z);
    thread_position.launch = ++launches_;
    for (const std::size_t flat : block_turns_) {
      blockIdx = unflatten(flat, grid);
      thread_position.block = flat;
      run_block();
    }
    thread_position.launch = 0;
  }

  Thread& running() { return *running_; }

  void suspend(State state) {
    running_->state = state;
    any_waiting_ = true;
    running_->fiber->suspend();
  }

 private:
  void arrange(std::vector<std::size_t>& turns, std::size_t count) {
    turns.resize(count);
    std::iota(turns.begin(), turns.end(), 0);
    if (order_ == Order::reverse) std::ranges::reverse(turns);
    if (order_ == Order::shuffled) std::ranges::shuffle(turns, random_);
  }

  void run_block() {
    poison_shared_memory();
    for (Thread& thread : threads_) thread.state = State::ready;
    do {
      arrange(warp_turns_, (threads_.size() + warpSize - 1) / warpSize);
      arrange(lane_turns_, warpSize);
      any_waiting_ = false;
      ++thread_position.block_barriers;
      for (const std::size_t warp : warp_turns_) {
        const auto rest = std::span(threads_).subspan(warp * warpSize);
        warp_ = rest.first(std::min<std::size_t>(rest.size(), warpSize));
        run_warp();
      }
    } while (any_waiting_ && release_block());
  }

  void run_warp() {
    do {
      next_turn_ = 0;
      while (Thread* thread = next_ready()) {
        if (thread->fiber == nullptr) thread->fiber = take_fiber();
        enter(*thread);
        thread->fiber->resume();
      }
    } while (any_waiting_ && release_lanes(warp_));
  }

  Thread* next_ready() {
    for (; next_turn_ < lane_turns_.size(); ++next_turn_) {
      const std::size_t lane = lane_turns_[next_turn_];
      if (lane < warp_.size() && warp_[lane].state == State::ready) return &warp_[lane];
    }
    return nullptr;
  }

  void enter(Thread& thread) {
    running_ = &thread;
    threadIdx = thread.index;
    thread_position.thread = &thread - threads_.data();
  }

  bool release_block() {
    int line = 0;
    for (Thread& thread : threads_) {
      if (thread.state == State::at_warp_barrier) {
        fault("A warp is deadlocked: a lane that a shuffle's or __syncwarp's mask names never arrived.");
      }
      if (thread.state != State::at_block_barrier) continue;
      if (line != 0 && line != thread.barrier_line) {
        fault("A block's threads wait at different __syncthreads(), on lines " + std::to_string(line) + " and " +
              std::to_string(thread.barrier_line) + ".");
      }
      line = thread.barrier_line;
      thread.state = State::ready;
    }
    return line != 0;
  }

  /// A thread that ends hands its fiber straight to the next new one, so threads without barriers cost no switch.
  [[noreturn]] void serve(Fiber& fiber) {
    for (;;) {
      (*body_)();
      running_->state = State::finished;
      running_->fiber = nullptr;
      if (Thread* next = next_ready(); next != nullptr && next->fiber == nullptr) {
        next->fiber = &fiber;
        enter(*next);
      } else {
        idle_.push_back(&fiber);
        fiber.suspend();
      }
    }
  }

  Fiber* take_fiber();

  const std::function<void()>* body_ = nullptr;
  Order order_ = Order::shuffled;
  std::minstd_rand random_{2026};  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::vector<Thread> threads_;
  std::vector<Fiber*> idle_;
  std::vector<std::size_t> block_turns_;
  std::vector<std::size_t> warp_turns_;
  std::vector<std::size_t> lane_turns_;
  std::span<Thread> warp_;
  std::size_t next_turn_ = 0;
  std::uint32_t launches_ = 0;
  Thread* running_ = nullptr;
  bool any_waiting_ = false;
};

Scheduler& scheduler() {
  static auto* const instance = new Scheduler;
  return *instance;
}

Fiber* Scheduler::take_fiber() {
  if (idle_.empty()) return new Fiber([](Fiber& fiber) { scheduler().serve(fiber); });
  Fiber* fiber = idle_.back();
  idle_.pop_back();
  return fiber;
}

}  // namespace

void run_grid(dim3 grid, dim3 block, const std::function<void()>& body) { scheduler().run_grid(grid, block, body); }

const ThreadPosition& current_position() { return thread_position; }

std::string name_of_thread(const ThreadPosition& position) {
  return "thread " + coordinates(position.thread, blockDim) + " of block " + coordinates(position.block, gridDim);
}

int lane() { return scheduler().running().lane; }

void wait_for_block(int source_line) {
  scheduler().running().barrier_line = source_line;
  scheduler().suspend(State::at_block_barrier);
}

std::uint64_t exchange(unsigned mask, std::uint64_t bits, int source) {
  Thread& thread = scheduler().running();
  if (!names(mask, thread.lane)) fault("A lane called a shuffle or __syncwarp with a mask that leaves it out.");
  thread.mask = mask;
  thread.sent = bits;
  thread.source = source;
  scheduler().suspend(State::at_warp_barrier);
  return thread.received;
}

}  // namespace whorl::emulator
