#include <whorl/nn/train/progress_tracker.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {

void ProgressTracker::resume_at(const RunPosition& position) {
  resumed_at_ = position;
  progress_.step = position.step;
  progress_.seconds = position.seconds;
  batches_ = std::llround(position.epochs * static_cast<double>(data_.batches_per_epoch()));
  progress_.epoch = divide_up(batches_, data_.batches_per_epoch());
  update_fraction();
}

void ProgressTracker::count_step(Index samples) {
  progress_.epoch = batches_++ / data_.batches_per_epoch() + 1;
  ++progress_.step;
  samples_ += samples;
  read_clock();
  update_fraction();
}

void ProgressTracker::read_clock() {
  const double elapsed = std::chrono::duration<double>(Clock::now() - started_).count();
  progress_.seconds = resumed_at_.seconds + elapsed;
  progress_.samples_per_second = static_cast<double>(samples_) / elapsed;
}

void ProgressTracker::update_fraction() {
  if (options_.time_budget) {
    // All ranks use the root's clock, or they would differ on the learning rate and on when to stop.
    progress_.fraction = group_.broadcast(progress_.seconds) / *options_.time_budget;
  } else if (options_.epochs) {
    progress_.fraction = *options_.epochs > 0 ? epochs() / static_cast<double>(*options_.epochs) : 1;
  } else {
    progress_.fraction =
        options_.steps > 0 ? static_cast<double>(progress_.step) / static_cast<double>(options_.steps) : 1;
  }
}

bool ProgressTracker::is_validation_due() const {
  if (options_.validation == nullptr) return false;
  if (progress_.fraction >= 1) return true;
  const Index steps = options_.epochs ? *options_.epochs * data_.batches_per_epoch() : options_.steps;
  const Index fewest_steps = options_.time_budget ? 100 : std::clamp<Index>(steps / 20, 1, 100);
  const Index within_epoch = std::max({Index{200}, steps / 10, 2 * options_.validation->batches_per_epoch()});
  if (within_epoch < data_.batches_per_epoch() && progress_.step % within_epoch == 0) return true;
  return batches_ % round_up(fewest_steps, data_.batches_per_epoch()) == 0;
}

bool ProgressTracker::is_out_of_time() const {
  return options_.max_time && Clock::now() - created_ >= std::chrono::duration<double>(*options_.max_time);
}

}  // namespace whorl::nn
