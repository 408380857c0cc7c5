#include <whorl/apps/les/snapshot_stream.h>
#include <whorl/core/check.h>
#include <whorl/io/store/keys.h>

#include <cstring>
#include <random>
#include <thread>

namespace whorl::les {
namespace {

using namespace std::chrono_literals;

double in_seconds(std::chrono::duration<double> duration) { return duration.count(); }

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

}  // namespace

SnapshotStream::SnapshotStream(StreamSettings settings, std::function<void()> while_waiting)
    : settings_(std::move(settings)), while_waiting_(std::move(while_waiting)) {
  require(settings_.patience > 0, "--patience must be a number above 0, not {}.", settings_.patience);
  if (settings_.tag.empty()) settings_.tag = fmt::format("les{:08x}_", std::random_device()());
  for (int attempt = 0; !client_; ++attempt) {
    try {
      client_.emplace(settings_.address, settings_.patience);
    } catch (const StoreGone& error) {
      if (has_ended()) fail("{} Start whorl train --online or whorl serve there, or raise --patience.", error.what());
      if (attempt == 20) fmt::print(stderr, "{} Waiting up to {:g} s for it.\n", error.what(), settings_.patience);
      while_waiting_();
      std::this_thread::sleep_for(50ms);
    }
  }
}

void SnapshotStream::send(Index snapshot, Index size, const Velocity& velocity) {
  const Clock::time_point start = Clock::now();
  const bool was_there = client_.has_value();
  try {
    deliver(fmt::format("{}snapshot{}", settings_.tag, snapshot), to_tensor(size, velocity));
    ++sent_;
    cause_.clear();
  } catch (const StoreGone& error) {
    client_.reset();
    if (was_there) away_since_ = Clock::now();
    leave_out(error.what());
  } catch (const OutOfMemory& error) {
    leave_out(error.what());
  }
  sending_ += Clock::now() - start;
}

void SnapshotStream::deliver(const std::string& key, const io::WireTensor& tensor) {
  if (!client_) client_.emplace(settings_.address, settings_.patience);
  while (client_->exists(io::wait_key)) {
    const Clock::time_point start = Clock::now();
    while_waiting_();
    std::this_thread::sleep_for(5ms);
    held_back_ += Clock::now() - start;
  }
  client_->put(key, tensor);
}

void SnapshotStream::leave_out(const std::string& cause) {
  if (cause_.empty()) fmt::print(stderr, "Warning: snapshots are being left out. {}\n", cause);
  cause_ = cause;
  ++left_out_;
}

bool SnapshotStream::has_ended() const {
  return !client_ && in_seconds(Clock::now() - away_since_) > settings_.patience;
}

std::string SnapshotStream::summary() const {
  if (sent_ == 0) fail("No snapshot reached the store. {}", cause_);
  std::string text =
      fmt::format("Sent {} snapshots to {} in {:.4f} s.", sent_, settings_.address, in_seconds(sending_ - held_back_));
  if (held_back_ > 0s) text += fmt::format(" The trainer held the run back for {:.1f} s.", in_seconds(held_back_));
  if (left_out_ > 0) text += fmt::format(" {} more were left out.", left_out_);
  if (has_ended()) text += fmt::format(" The store has been away for over {:g} s.", settings_.patience);
  return text;
}

}  // namespace whorl::les
