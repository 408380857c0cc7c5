#include <hwy/cache_control.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>
#include <whorl/core/backend/host.h>
#include <whorl/kernels/cpu/thread_pool.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace whorl::kernels::cpu {
namespace {

/// Longer than most gaps between a step's kernels, and far shorter than the system's time slice.
constexpr std::chrono::microseconds spin_time{200};

thread_local bool in_task = false;
/// Kernels may still run in static destructors, after the calling thread's pool has ended.
thread_local bool is_exiting = false;

/// A place where threads wait for a condition on atomics: they spin briefly, and then sleep.
class Waiters {
 public:
  template <class Condition>
  void wait_until(const Condition& holds) {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (std::chrono::steady_clock::now() < deadline) {
      if (holds()) return;
      hwy::Pause();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    woken_.wait(lock, holds);
    --sleepers_;
  }

  /// Call it after making the condition true.
  void wake(Index count) {
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    for (Index i = 0; i < std::min<Index>(count, sleepers_); ++i) woken_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<int> sleepers_ = 0;
};

/// A new thread would inherit the one core to which OMP_PROC_BIND has bound its parent.
void move_to(const std::vector<int>& cores) {
  cpu_set_t mask{};
  for (const int core : cores) CPU_SET(core, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

/// The thread that owns the pool is worker 0.
class ThreadPool {
 public:
  explicit ThreadPool(int workers) : workers_(workers) {
    const std::vector<int> cores = host::allowed_cores();
    try {
      for (int worker = 1; worker < workers; ++worker) threads_.emplace_back(&ThreadPool::serve, this, worker, cores);
    } catch (...) {
      stop();
      throw;
    }
  }
  ~ThreadPool() { stop(); }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int workers() const { return workers_; }

  void run(Index tasks, const std::function<void(Index, int)>& body) {
    body_ = &body;
    tasks_ = tasks;
    unfinished_ = tasks;
    unclaimed_ = tasks;
    idle_.wake(tasks - 1);
    take_tasks(0);
    owner_.wait_until([this] { return unfinished_ == 0; });
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void serve(int worker, const std::vector<int>& cores) {
    move_to(cores);
    while (!stopping_) {
      take_tasks(worker);
      idle_.wait_until([this] { return unclaimed_ > 0 || stopping_; });
    }
  }

  // A claimed task keeps `run` from returning, so the body and the count stay valid until the task finishes.
  void take_tasks(int worker) {
    in_task = true;
    for (Index left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        (*body_)(tasks_ - left, worker);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
      if (--unfinished_ == 0) owner_.wake(1);
      left = unclaimed_;
    }
    in_task = false;
  }

  void stop() {
    stopping_ = true;
    idle_.wake(workers_);
  }

  int workers_;
  const std::function<void(Index, int)>* body_ = nullptr;
  Index tasks_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> unfinished_ = 0;
  Waiters idle_;
  Waiters owner_;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

/// Keeps one thread's pool.
class PoolOwner {
 public:
  ~PoolOwner() {
    is_exiting = true;
    abandon_if_forked();
  }

  ThreadPool& pool_of(int workers) {
    abandon_if_forked();
    if (pool_ && pool_->workers() != workers) pool_.reset();
    if (!pool_) pool_ = std::make_unique<ThreadPool>(workers);
    return *pool_;
  }

 private:
  /// A forked child has none of the pool's threads, and would wait for ever for them to end.
  void abandon_if_forked() {
    const pid_t process = getpid();
    if (std::exchange(process_, process) != process) abandoned_ = pool_.release();
  }

  std::unique_ptr<ThreadPool> pool_;
  ThreadPool* abandoned_ = nullptr;
  pid_t process_ = getpid();
};

}  // namespace

int max_workers() { return in_task || is_exiting || omp_in_parallel() != 0 ? 1 : host::threads(); }

void run_tasks(Index tasks, const std::function<void(Index, int)>& body) {
  const int workers = max_workers();
  if (tasks <= 1 || workers == 1) {
    for (Index task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  thread_local PoolOwner owner;
  owner.pool_of(workers).run(tasks, body);
}

}  // namespace whorl::kernels::cpu
