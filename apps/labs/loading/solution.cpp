// Sharding samples, prefetching, and the arithmetic of a scaling study.
#include "lab.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

namespace whorl::labs::loading {
namespace {

Index batch_size(const Plan& plan, Index step) { return std::min(plan.batch, plan.samples - step * plan.batch); }

/// What the loading thread and the using thread share.
class Queue {
 public:
  /// Loads batches until all are loaded, a load fails, or a stop is requested.
  void fill(Index count, Index depth, const Load& load, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (Index i = 0; i < count && !error_; ++i) {
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < depth; });
      if (stop.stop_requested()) return;
      lock.unlock();
      try {
        Tensor batch = load(i);
        lock.lock();
        ready_.push_back(std::move(batch));
      } catch (...) {
        if (!lock) lock.lock();
        error_ = std::current_exception();
      }
      changed_.notify_all();
    }
  }

  Tensor take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || error_; });
    if (ready_.empty()) std::rethrow_exception(error_);
    Tensor batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Tensor> ready_;
  std::exception_ptr error_;
};

}  // namespace

std::vector<Index> samples_for(const Plan& plan, Index epoch, Index step, Shard rank) {
  const Random order = Random(plan.seed).fork(epoch);
  const Range mine = rank.part_of(batch_size(plan, step));
  std::vector<Index> samples(mine.count);
  for (Index i = 0; i < mine.count; ++i) samples[i] = order.shuffled(step * plan.batch + mine.first + i, plan.samples);
  return samples;
}

double loss_weight(const Plan& plan, Index step, Shard rank) {
  const Index batch = batch_size(plan, step);
  return static_cast<double>(rank.part_of(batch).count) / static_cast<double>(batch);
}

void prefetch(Index count, Index depth, const Load& load, const Use& use) {
  Queue queue;
  // The thread's destructor requests a stop and joins the thread, even when `use` throws.
  const std::jthread loader([&](const std::stop_token& stop) { queue.fill(count, depth, load, stop); });
  for (Index i = 0; i < count; ++i) use(queue.take());
}

double strong_efficiency(const Timing& base, const Timing& timing) {
  return base.ranks * base.seconds / (timing.ranks * timing.seconds);
}

double weak_efficiency(const Timing& base, const Timing& timing) { return base.seconds / timing.seconds; }

double serial_fraction(const std::vector<Timing>& study) {
  const auto mean = [&](const auto& of) {
    double sum = 0;
    for (const Timing& timing : study) sum += of(1.0 / timing.ranks, timing.seconds);
    return sum / static_cast<double>(study.size());
  };
  const double mean_x = mean([](double x, double /*y*/) { return x; });
  const double mean_y = mean([](double /*x*/, double y) { return y; });
  const double b = mean([&](double x, double y) { return (x - mean_x) * y; }) /
                   mean([&](double x, double /*y*/) { return (x - mean_x) * x; });
  const double a = mean_y - b * mean_x;
  return a / (a + b);
}

double projected_efficiency(double compute_seconds, double bytes, int ranks, const Network& network) {
  const double hop = network.latency + bytes / ranks / network.bytes_per_second;
  return compute_seconds / (compute_seconds + 2 * (ranks - 1) * hop);
}

}  // namespace whorl::labs::loading
