#pragma once

#include <whorl/apps/les/solver.h>
#include <whorl/apps/les/store_client.h>

#include <chrono>
#include <functional>

namespace whorl::les {

struct StreamSettings {
  std::string address;
  std::string tag;  ///< Starts each key. If empty, one that no other run has.
  double patience = 60;
};

/// Sends snapshots to a tensor store. One that the store cannot take is left out, and the run goes on.
class SnapshotStream {
 public:
  /// Waits for the store to be there. `while_waiting` is called often in any wait, and may throw.
  SnapshotStream(StreamSettings settings, std::function<void()> while_waiting);

  void send(Index snapshot, Index size, const Velocity& velocity);

  /// Whether the store has been away for longer than the patience.
  bool has_ended() const;

  /// What to tell the user. Throws if no snapshot has arrived.
  std::string summary() const;

 private:
  using Clock = std::chrono::steady_clock;

  void deliver(const std::string& key, const io::WireTensor& tensor);
  void leave_out(const std::string& cause);

  StreamSettings settings_;
  std::function<void()> while_waiting_;
  std::optional<StoreClient> client_;
  Clock::time_point away_since_ = Clock::now();
  Index sent_ = 0;
  Index left_out_ = 0;
  std::string cause_;  ///< For which the latest snapshot was left out.
  Clock::duration sending_{};
  Clock::duration held_back_{};
};

}  // namespace whorl::les
