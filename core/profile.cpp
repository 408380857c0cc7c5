#include <whorl/core/backend/backend.h>
#include <whorl/core/check.h>
#include <whorl/core/profile.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

namespace whorl {
namespace {

using Clock = std::chrono::steady_clock;

thread_local const LayerScope* innermost = nullptr;

}  // namespace

struct Profile::State {
  struct Record {
    Entry entry;
    std::optional<std::pair<Event, Event>> events;
  };

  explicit State(Device device) : device(device), origin(device, /*timed=*/true) {
    // Both clocks start together.
    origin.record(device.stream());
    origin.synchronize();
    started = Clock::now();
    streams[device.stream().native()] = 0;
  }

  double now() const { return std::chrono::duration<double>(Clock::now() - started).count(); }

  // Spans on other threads may outlive the profile, and so share its state.
  static inline std::atomic<bool> any = false;
  static inline std::mutex mutex;
  static inline std::shared_ptr<State> current;

  Device device;
  Event origin;
  Clock::time_point started;
  std::thread::id owner = std::this_thread::get_id();
  std::map<void*, std::size_t> streams;
  Index step = 0;
  std::vector<Record> records;
};

Profile::Profile(Device device) : state_(std::make_shared<State>(device)) {
  const std::scoped_lock lock(State::mutex);
  require(State::current == nullptr, "Profile: another one is running.");
  State::current = state_;
  State::any = true;
}

Profile::~Profile() {
  const std::scoped_lock lock(State::mutex);
  State::current = nullptr;
  State::any = false;
}

bool Profile::active() { return State::any; }

void Profile::set_step(Index step) {
  const std::scoped_lock lock(State::mutex);
  state_->step = step;
}

std::vector<Profile::Entry> Profile::entries() const {
  std::unique_lock lock(State::mutex);
  const std::vector<State::Record> records = state_->records;
  lock.unlock();
  std::vector<Entry> entries;
  for (const auto& [entry, events] : records) {
    Entry& timed = entries.emplace_back(entry);
    if (!events) continue;
    timed.start = events->first.seconds_since(state_->origin);
    timed.seconds = events->second.seconds_since(state_->origin) - timed.start;
  }
  return entries;
}

struct Span::Timing {
  std::shared_ptr<Profile::State> state;
  const Stream* stream;
  Profile::State::Record record;
};

Span::Span(Work work, const char* name, const Stream* stream, std::string_view detail) {
  detail::push_range(name);
  if (!Profile::active()) return;
  const std::scoped_lock lock(Profile::State::mutex);
  const std::shared_ptr<Profile::State>& state = Profile::State::current;
  if (state == nullptr) return;
  if (work == Work::layer) stream = &state->device.stream();

  timing_ = std::make_unique<Timing>(Timing{.state = state, .stream = stream});
  Profile::Entry& entry = timing_->record.entry = {.work = work,
                                                   .name = name,
                                                   .detail = std::string(detail),
                                                   .layer = LayerScope::current_name(),
                                                   .backward = innermost != nullptr && innermost->backward_,
                                                   .track = "host",
                                                   .step = state->step,
                                                   .start = state->now()};
  if (stream != nullptr && stream->device().is_cuda()) {
    entry.track =
        fmt::format("GPU stream {}", state->streams.try_emplace(stream->native(), state->streams.size()).first->second);
    auto& [start, end] = timing_->record.events.emplace(Event(stream->device(), true), Event(stream->device(), true));
    start.record(*stream);
  } else if (std::this_thread::get_id() != state->owner) {
    entry.track = work == Work::sum ? "sums" : "reader";
  }
}

Span::~Span() {
  detail::pop_range();
  if (timing_ == nullptr || std::uncaught_exceptions() > 0) return;
  auto& [entry, events] = timing_->record;
  entry.seconds = timing_->state->now() - entry.start;
  try {
    if (events) events->second.record(*timing_->stream);
  } catch (const Error&) {
    return;  // the device's next call reports it
  }
  const std::scoped_lock lock(Profile::State::mutex);
  timing_->state->records.push_back(std::move(timing_->record));
}

LayerScope::LayerScope(const std::string& name, bool backward) : name_(name), backward_(backward), outer_(innermost) {
  if (name.empty() || (outer_ != nullptr && outer_->name_ == name && outer_->backward_ == backward)) return;
  innermost = this;
  span_.emplace(Work::layer, name_.c_str());
}

LayerScope::~LayerScope() { innermost = outer_; }

const std::string& LayerScope::current_name() {
  static const std::string none;
  return innermost != nullptr ? innermost->name_ : none;
}

}  // namespace whorl
