#include <whorl/apps/les/snapshot_stream.h>
#include <whorl/core/check.h>
#include <whorl/io/store/keys.h>

#include <condition_variable>
#include <cstring>
#include <ctime>
#include <deque>
#include <mutex>
#include <random>

namespace whorl::les {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Bounds the snapshots that are queued for a slow store. One snapshot may always wait, whatever its size.
constexpr std::size_t most_waiting_bytes = std::size_t{256} << 20;

Seconds work_of_this_thread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

io::WireTensor to_tensor(Index size, const Velocity& velocity) {
  io::WireTensor tensor{.shape = {3, size, size, size}};
  tensor.bytes.resize(3 * size * size * size * sizeof(float));
  char* to = tensor.bytes.data();
  for (const auto& component : velocity) {
    const double* from = component.data();
    for (Index cell = 0; cell < size * size * size; ++cell, to += sizeof(float)) {
      const auto value = static_cast<float>(from[cell]);
      std::memcpy(to, &value, sizeof value);
    }
  }
  return tensor;
}

StoreClient first_client(const StreamSettings& settings, const std::function<void()>& while_waiting) {
  const Clock::time_point start = Clock::now();
  for (int attempt = 0;; ++attempt) {
    try {
      return StoreClient(settings.address, settings.patience);
    } catch (const StoreGone& error) {
      if (Clock::now() - start > Seconds(settings.patience))
        fail("{} Start whorl train --online or whorl serve there, or raise --patience.", error.what());
      if (attempt == 20) fmt::print(stderr, "{} Waiting up to {:g} s for it.\n", error.what(), settings.patience);
      while_waiting();
      std::this_thread::sleep_for(50ms);
    }
  }
}

}  // namespace

/// The queue between the solver and the sending thread.
class SnapshotStream::SendQueue {
 public:
  struct State {
    Index posted = 0;
    Index sent = 0;
    Index left_out = 0;
    std::string cause;  ///< Why snapshots are being left out.
    Seconds work{};
    bool is_paced = false;  ///< The store's trainer has asked for back-pressure.
    bool has_ended = false;
    std::exception_ptr refusal;

    Index pending() const { return posted - sent - left_out; }
  };

  SendQueue(StreamSettings settings, StoreClient client) : settings_(std::move(settings)), client_(std::move(client)) {}

  State state() const {
    const std::scoped_lock lock(mutex_);
    return state_;
  }

  void post(std::string key, io::WireTensor tensor) {
    const std::scoped_lock lock(mutex_);
    ++state_.posted;
    if (!waiting_.empty() && (waiting_.size() + 1) * tensor.bytes.size() > most_waiting_bytes) {
      waiting_.pop_front();
      leave_out(fmt::format("The store at {} takes them more slowly than they come.", settings_.address));
    }
    waiting_.push_back({std::move(key), std::move(tensor)});
    changed_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

  void send_until_closed() {
    while (const std::optional<Snapshot> snapshot = next()) {
      try {
        send(*snapshot);
      } catch (const std::exception&) {
        const std::scoped_lock lock(mutex_);
        state_.refusal = std::current_exception();
        return;
      }
    }
  }

 private:
  struct Snapshot {
    std::string key;
    io::WireTensor tensor;
  };

  std::optional<Snapshot> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
    if (is_closed_ || state_.has_ended) return std::nullopt;
    Snapshot snapshot = std::move(waiting_.front());
    waiting_.pop_front();
    return snapshot;
  }

  void send(const Snapshot& snapshot) {
    try {
      deliver(snapshot);
      const std::scoped_lock lock(mutex_);
      ++state_.sent;
      state_.work = work_of_this_thread();
      if (waiting_.empty()) state_.cause.clear();
    } catch (const StoreGone& error) {
      client_.reset();
      const std::scoped_lock lock(mutex_);
      state_.is_paced = false;
      state_.has_ended = Clock::now() - unanswered_since_ > Seconds(settings_.patience);
      leave_out(error.what());
    } catch (const OutOfMemory& error) {
      const std::scoped_lock lock(mutex_);
      leave_out(error.what());
    }
  }

  /// Reconnects once if the connection breaks quickly, since the store may have been restarted.
  void deliver(const Snapshot& snapshot) {
    try {
      if (client_) {
        put_when_wanted(*client_, snapshot);
        return;
      }
    } catch (const StoreGone&) {
      if (Clock::now() - unanswered_since_ > Seconds(settings_.patience)) throw;
    }
    put_when_wanted(client_.emplace(settings_.address, settings_.patience), snapshot);
  }

  void put_when_wanted(StoreClient& client, const Snapshot& snapshot) {
    for (;; std::this_thread::sleep_for(5ms)) {
      unanswered_since_ = Clock::now();
      if (!client.exists(io::wait_key)) break;
      const std::scoped_lock lock(mutex_);
      state_.is_paced = true;
    }
    client.put(snapshot.key, snapshot.tensor);
  }

  /// The caller must hold the lock.
  void leave_out(const std::string& cause) {
    if (state_.cause.empty()) fmt::print(stderr, "Warning: snapshots are being left out. {}\n", cause);
    state_.cause = cause;
    ++state_.left_out;
  }

  StreamSettings settings_;
  std::optional<StoreClient> client_;
  Clock::time_point unanswered_since_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Snapshot> waiting_;
  State state_;
  bool is_closed_ = false;
};

SnapshotStream::SnapshotStream(StreamSettings settings, std::function<void()> while_waiting)
    : settings_(std::move(settings)), while_waiting_(std::move(while_waiting)) {
  require(settings_.patience > 0, "--patience must be a number above 0, not {}.", settings_.patience);
  if (settings_.tag.empty()) settings_.tag = fmt::format("les{:08x}_", std::random_device()());
  queue_ = std::make_shared<SendQueue>(settings_, first_client(settings_, while_waiting_));
  sender_ = std::thread([queue = queue_] { queue->send_until_closed(); });
}

/// An interrupted run does not wait for a store that is silent.
SnapshotStream::~SnapshotStream() {
  queue_->close();
  queue_->state().pending() > 0 ? sender_.detach() : sender_.join();
}

void SnapshotStream::send(Index snapshot, Index size, const Velocity& velocity) {
  wait_for_sender(/*only_if_paced=*/true);
  const Clock::time_point start = Clock::now();
  queue_->post(fmt::format("{}snapshot{}", settings_.tag, snapshot), to_tensor(size, velocity));
  packing_ += Clock::now() - start;
  if (const std::exception_ptr refusal = queue_->state().refusal) std::rethrow_exception(refusal);
}

void SnapshotStream::wait_for_sender(bool only_if_paced) {
  for (;;) {
    const SendQueue::State state = queue_->state();
    if (state.pending() == 0 || state.has_ended || state.refusal || (only_if_paced && !state.is_paced)) return;
    const Clock::time_point start = Clock::now();
    while_waiting_();
    std::this_thread::sleep_for(1ms);
    if (state.is_paced) held_back_ += Clock::now() - start;
  }
}

bool SnapshotStream::has_ended() const { return queue_->state().has_ended; }

std::string SnapshotStream::summary() {
  try {
    wait_for_sender(/*only_if_paced=*/false);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the run is complete, so an interrupt only ends the wait
  }
  const SendQueue::State state = queue_->state();
  if (state.refusal) std::rethrow_exception(state.refusal);
  if (state.sent == 0) fail("No snapshot reached the store. {}", state.cause);
  std::string text = fmt::format("Sent {} snapshots to {} in {:.4f} s.", state.sent, settings_.address,
                                 (packing_ + state.work).count());
  if (held_back_ > 0s) text += fmt::format(" The trainer held the run back for {:.1f} s.", held_back_.count());
  if (state.posted > state.sent) text += fmt::format(" {} more were left out.", state.posted - state.sent);
  if (state.has_ended) text += fmt::format(" The store has been away for over {:g} s.", settings_.patience);
  return text;
}

}  // namespace whorl::les
