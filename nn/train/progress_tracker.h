// Counting the steps, epochs and seconds of `fit`, and working out how much of the run is done.
#pragma once

#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/fit.h>

#include <chrono>

namespace whorl::nn {

/// Keeps the counters and times of a `Progress` up to date. All ranks must make the same calls.
class ProgressTracker {
 public:
  ProgressTracker(Progress& progress, const io::BatchSource& data, const dist::Group& group, const FitOptions& options)
      : progress_(progress), data_(data), group_(group), options_(options) {}

  /// Sets the counters to a checkpoint's. The batch size may have changed since.
  void resume_at(const RunPosition& position);
  /// Starts timing the training, so that the setup before it does not count.
  void start_clock() { started_ = Clock::now(); }
  /// Counts a step that took so many samples on all ranks together.
  void count_step(Index samples);
  /// Updates the seconds and the throughput.
  void read_clock();

  /// Returns how many batches of the current size lead to this point of the run.
  Index batches() const { return batches_; }
  double epochs() const { return static_cast<double>(batches_) / static_cast<double>(data_.batches_per_epoch()); }
  /// Returns how many steps this call of `fit` has taken.
  Index new_steps() const { return progress_.step - resumed_at_.step; }

  /// Whether to validate now: after each epoch, or after every few if they are so short that validation would dominate.
  /// A run of only a few long epochs also validates within them.
  bool is_validation_due() const;
  /// Whether this call of `fit` has lasted `FitOptions::max_time`, by this rank's clock.
  bool is_out_of_time() const;

 private:
  using Clock = std::chrono::steady_clock;

  void update_fraction();

  Progress& progress_;
  const io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  RunPosition resumed_at_;
  Clock::time_point created_ = Clock::now();
  Clock::time_point started_;
  Index batches_ = 0;
  Index samples_ = 0;  // since `started_`
};

}  // namespace whorl::nn
