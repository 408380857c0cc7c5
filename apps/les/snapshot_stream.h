#pragma once

#include <whorl/apps/les/solver.h>
#include <whorl/apps/les/store_client.h>

#include <chrono>
#include <functional>
#include <thread>

namespace whorl::les {

struct StreamSettings {
  std::string address;
  std::string tag;  ///< Starts each key. If empty, one that no other run has.
  double patience = 60;
};

/// Sends snapshots to a tensor store from a thread of its own, so the solver waits only for a trainer that asks it to.
/// A snapshot that the store cannot take is left out, and the run goes on.
class SnapshotStream {
 public:
  /// Waits for the store to be there. `while_waiting` is called often in any wait, and may throw an Error.
  SnapshotStream(StreamSettings settings, std::function<void()> while_waiting);
  ~SnapshotStream();
  SnapshotStream(const SnapshotStream&) = delete;
  SnapshotStream& operator=(const SnapshotStream&) = delete;

  /// Throws if the store has refused an earlier one for good, as it does one that is too large.
  void send(Index snapshot, Index size, const Velocity& velocity);

  /// Whether the store has been away for longer than the patience.
  bool has_ended() const;

  /// What to tell the user, once the last snapshot has gone. Throws if none has arrived.
  std::string summary();

 private:
  class Outbox;

  void wait_for_sender(bool only_if_paced);

  StreamSettings settings_;
  std::function<void()> while_waiting_;
  std::shared_ptr<Outbox> outbox_;
  std::thread sender_;
  std::chrono::duration<double> packing_{};
  std::chrono::duration<double> held_back_{};
};

}  // namespace whorl::les
