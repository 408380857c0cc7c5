#include <whorl/emulator/control.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/graphs.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/streams.h>

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace whorl::emulator {

using Clock = std::chrono::steady_clock;

struct Queue {
  /// Either work, a point to wait for, or a rendezvous.
  struct Step {
    std::function<void()> work;
    StreamPoint awaited;
    std::function<bool()> arrived;
  };
  struct Rendezvous {
    std::uint64_t position;
    Clock::time_point enqueued;
  };

  std::uint64_t end() const { return done + steps.size(); }

  int gpu = 0;
  bool destroyed = false;
  std::uint64_t done = 0;
  std::deque<Step> steps;
  std::deque<Rendezvous> rendezvous;  ///< The rendezvous among `steps`.
};

namespace {

/// How long a lazy stream may keep other ranks waiting. Running it sooner would hide missing event waits.
constexpr auto longest_delay = std::chrono::milliseconds(100);

struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Queue>> queues;
  std::map<int, cudaStream_t> default_streams;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

/// Holds the emulator's one lock, under which all work runs.
class Runner {
 public:
  cudaStream_t create(int gpu) {
    std::erase_if(state_.queues, [](const auto& queue) { return queue->destroyed && queue->steps.empty(); });
    const auto& queue = state_.queues.emplace_back(std::make_shared<Queue>());
    queue->gpu = gpu;
    return reinterpret_cast<cudaStream_t>(queue.get());
  }

  std::shared_ptr<Queue> find(cudaStream_t stream) {
    if (stream == nullptr) {
      cudaStream_t& default_stream = state_.default_streams[current_gpu()];
      if (default_stream == nullptr) default_stream = create(current_gpu());
      stream = default_stream;
    }
    for (const auto& queue : state_.queues) {
      if (reinterpret_cast<cudaStream_t>(queue.get()) == stream && !queue->destroyed) return queue;
    }
    fault("A stream was used after it had been destroyed.");
  }

  void push(cudaStream_t stream, Queue::Step step) {
    const std::shared_ptr<Queue> queue = find(stream);
    if (step.arrived) queue->rendezvous.push_back({.position = queue->end() + 1, .enqueued = Clock::now()});
    queue->steps.push_back(std::move(step));
    if (settings().streams == Streams::eager) {
      for (const StreamPoint& point : ends()) advance(point);
    }
  }

  std::vector<StreamPoint> ends() const {
    std::vector<StreamPoint> points;
    points.reserve(state_.queues.size());
    for (const auto& queue : state_.queues) points.push_back({.queue = queue, .position = queue->end()});
    return points;
  }

  // A step waits only for earlier ones, so the recursion ends.
  bool advance(const StreamPoint& point) {  // NOLINT(misc-no-recursion)
    if (!point.queue) return true;
    Queue& queue = *point.queue;
    for (; queue.done < point.position; ++queue.done) {
      const Queue::Step& step = queue.steps.front();
      if (step.work) {
        if (!access_) access_.emplace();
        step.work();
      } else if (step.arrived) {
        if (!step.arrived()) return false;
        queue.rendezvous.pop_front();
      } else if (!advance(step.awaited)) {
        return false;
      }
      queue.steps.pop_front();
    }
    return true;
  }

  void serve_overdue() {
    for (const auto& queue : state_.queues) {
      while (!queue->rendezvous.empty() && Clock::now() - queue->rendezvous.front().enqueued > longest_delay) {
        if (!advance({.queue = queue, .position = queue->rendezvous.front().position})) break;
      }
    }
  }

 private:
  Registry& state_ = registry();
  std::scoped_lock<std::mutex> lock_{state_.mutex};
  std::optional<DeviceAccess> access_;
};

void push_or_capture(cudaStream_t stream, Queue::Step step) {
  if (is_captured(stream)) {
    capture_call(stream, [step = std::move(step)](cudaStream_t on) { Runner().push(on, step); });
  } else {
    Runner().push(stream, std::move(step));
  }
}

}  // namespace

int& current_gpu() {
  thread_local int gpu = 0;
  return gpu;
}

cudaStream_t create_stream(int gpu) { return Runner().create(gpu); }

void destroy_stream(cudaStream_t stream) { Runner().find(stream)->destroyed = true; }

int gpu_of(cudaStream_t stream) { return Runner().find(stream)->gpu; }

void enqueue(cudaStream_t stream, std::function<void()> work) { push_or_capture(stream, {.work = std::move(work)}); }

void enqueue_wait(cudaStream_t stream, const StreamPoint& point) { Runner().push(stream, {.awaited = point}); }

void enqueue_rendezvous(cudaStream_t stream, std::function<bool()> arrived) {
  push_or_capture(stream, {.arrived = std::move(arrived)});
}

StreamPoint end_of(cudaStream_t stream) {
  Runner runner;
  const std::shared_ptr<Queue> queue = runner.find(stream);
  return {.queue = queue, .position = queue->end()};
}

bool try_run_until(const StreamPoint& point) {
  Runner runner;
  if (runner.advance(point)) return true;
  runner.serve_overdue();
  return false;
}

void run_until(const StreamPoint& point) {
  while (!try_run_until(point)) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void finish_all_streams(int gpu) {
  const std::vector<StreamPoint> ends = Runner().ends();
  for (const StreamPoint& point : ends) {
    if (point.queue->gpu == gpu) run_until(point);
  }
}

void serve_overdue_rendezvous() { Runner().serve_overdue(); }

}  // namespace whorl::emulator
