#include <pthread.h>
#include <whorl/core/backend/host.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace whorl::io::detail {
namespace {

struct Job {
  const std::function<void(Index)>& task;
  Index count;
  Index next = 0;
  Index running = 0;
  Index failed_at = count;
  std::exception_ptr failure;

  bool has_tasks_left() const { return next < count && !failure; }
};

class Workers {
 public:
  explicit Workers(int threads) {
    for (int i = 1; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { help(stop); });
  }

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    const auto place = jobs_.insert(jobs_.end(), &job);
    posted_.notify_all();
    while (job.has_tasks_left()) do_a_task(job, lock);
    jobs_.erase(place);
    finished_.wait(lock, [&] { return job.running == 0; });
  }

 private:
  void help(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto open_job = [&] { return std::ranges::find_if(jobs_, &Job::has_tasks_left); };
    while (posted_.wait(lock, stop, [&] { return open_job() != jobs_.end(); })) do_a_task(**open_job(), lock);
  }

  void do_a_task(Job& job, std::unique_lock<std::mutex>& lock) {
    const Index index = job.next++;
    ++job.running;
    lock.unlock();
    std::exception_ptr failure;
    try {
      job.task(index);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure && index < job.failed_at) std::tie(job.failed_at, job.failure) = std::pair(index, failure);
    if (--job.running == 0 && !job.has_tasks_left()) finished_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::condition_variable finished_;
  std::list<Job*> jobs_;
  std::vector<std::jthread> threads_;  // last, so that they stop first
};

/// They are never destroyed. A forked child has none of its parent's threads, and so starts its own.
Workers& shared_workers() {
  constexpr int most_threads = 32;
  static std::atomic<Workers*> shared = nullptr;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { shared = nullptr; });
  if (shared == nullptr) {
    auto fresh = std::make_unique<Workers>(std::min(host::threads(), most_threads));
    if (Workers* none = nullptr; shared.compare_exchange_strong(none, fresh.get())) return *fresh.release();
  }
  return *shared;
}

}  // namespace

void parallel_for(Index count, const std::function<void(Index)>& task) {
  if (count == 1) task(0);
  if (count <= 1) return;
  Job job{.task = task, .count = count};
  shared_workers().run(job);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace whorl::io::detail
