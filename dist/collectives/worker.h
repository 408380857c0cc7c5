// A background thread that runs jobs in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace whorl::dist::detail {

class Worker {
 public:
  void push(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    changed_.notify_all();
  }

  /// Waits for all jobs. If a job threw, the jobs queued behind it are dropped and this rethrows its error.
  void drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return jobs_.empty(); });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !jobs_.empty(); }) && !stop.stop_requested()) {
      const std::function<void()> job = jobs_.front();
      lock.unlock();
      try {
        job();
        lock.lock();
        jobs_.pop_front();
      } catch (...) {
        lock.lock();
        error_ = std::current_exception();
        jobs_.clear();
      }
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> jobs_;
  std::exception_ptr error_;
  std::jthread thread_{[this](const std::stop_token& stop) { work(stop); }};
};

}  // namespace whorl::dist::detail
