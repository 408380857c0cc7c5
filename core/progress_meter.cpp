#include <whorl/core/progress_meter.h>

#include <algorithm>
#include <utility>

namespace whorl {
namespace {

/// The listener that the calling thread's next meter reports to. A meter takes it away while it lives.
thread_local WorkListener* next_work_listener = nullptr;

}  // namespace

WorkListener::WorkListener(std::function<void(const WorkDone&)> on_work)
    : on_work_(std::move(on_work)), outer_(std::exchange(next_work_listener, this)) {}

WorkListener::~WorkListener() { next_work_listener = outer_; }

ProgressMeter::ProgressMeter(std::string activity, Index total)
    : listener_(std::exchange(next_work_listener, nullptr)), work_{.activity = std::move(activity), .total = total} {
  advance(0);
}

ProgressMeter::~ProgressMeter() {
  next_work_listener = listener_;
  work_.has_ended = true;
  try {
    advance(0);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a destructor cannot pass on a listener's error
  }
}

void ProgressMeter::advance(Index parts) {
  if (listener_ == nullptr || !listener_->on_work_) return;
  const std::scoped_lock lock(mutex_);
  work_.done += parts;
  listener_->on_work_(work_);
}

void ProgressMeter::reach(double share) {
  if (listener_ == nullptr || !listener_->on_work_) return;
  const std::scoped_lock lock(mutex_);
  const auto done = static_cast<Index>(std::min(share, 1.0) * static_cast<double>(work_.total));
  if (done <= work_.done) return;
  work_.done = done;
  listener_->on_work_(work_);
}

}  // namespace whorl
