#include <whorl/core/backend/activity.h>
#include <whorl/kernels/tuning/trace.h>

#include <utility>

namespace whorl::kernels {
namespace {

thread_local Trace* current = nullptr;

}  // namespace

Trace::Trace(bool timed) : timed_(timed), outer_(std::exchange(current, this)) {}

Trace::~Trace() { current = outer_; }

void Trace::observe(std::string_view kernel, std::string_view variant, const Call& call,
                    const std::function<void()>& enqueue) {
  if (current == nullptr || current->inside_) {
    enqueue();
    return;
  }
  Trace& trace = *current;
  const Device device = call.subject.device;
  const Index launches = detail::activity().launches;
  if (trace.timed_) trace.spans_.emplace_back(Event(device, true), Event(device, true)).first.record(device.stream());
  trace.inside_ = true;
  try {
    enqueue();
  } catch (...) {  // the tuner goes on after a variant that fails
    trace.inside_ = false;
    if (trace.timed_) trace.spans_.pop_back();
    throw;
  }
  trace.inside_ = false;
  if (trace.timed_) trace.spans_.back().second.record(device.stream());
  trace.entries_.push_back({.kernel = std::string(kernel),
                            .variant = std::string(variant),
                            .shape = call.subject.shape,
                            .launches = detail::activity().launches - launches,
                            .bytes = call.bytes(),
                            .flops = call.flops()});
}

std::vector<Trace::Entry> Trace::entries() const {
  std::vector<Entry> entries = entries_;
  for (std::size_t i = 0; timed_ && i < entries.size(); ++i) {
    entries[i].seconds = spans_[i].second.seconds_since(spans_[i].first);
  }
  return entries;
}

}  // namespace whorl::kernels
