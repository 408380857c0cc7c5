// Streams snapshots to a tensor store, for online training.
#pragma once

#include <whorl/apps/les/solver.h>
#include <whorl/apps/les/store_client.h>

#include <chrono>
#include <functional>
#include <thread>

namespace whorl::les {

struct StreamSettings {
  std::string address;
  std::string tag;  ///< The prefix of each key. If it is empty, a unique prefix is made up.
  double patience = 60;
};

/// Sends from a thread of its own, so the solver waits only if the trainer asks for back-pressure. A snapshot that the
/// store cannot take is dropped, and the run goes on.
class SnapshotStream {
 public:
  /// Waits until the store answers. `while_waiting` is called often during any wait, and may throw an Error to end it.
  SnapshotStream(StreamSettings settings, std::function<void()> while_waiting);
  ~SnapshotStream();
  SnapshotStream(const SnapshotStream&) = delete;
  SnapshotStream& operator=(const SnapshotStream&) = delete;

  /// Queues a snapshot. Throws if the store has refused an earlier snapshot for good, say for being too large.
  void send(Index snapshot, Index size, const Velocity& velocity);

  /// Returns whether the store has been unreachable for longer than `patience` seconds.
  bool has_ended() const;

  /// Waits for the last snapshot to be sent, and returns a summary for the user. Throws if no snapshot has arrived.
  std::string summary();

 private:
  class SendQueue;

  void wait_for_sender(bool only_if_paced);

  StreamSettings settings_;
  std::function<void()> while_waiting_;
  std::shared_ptr<SendQueue> queue_;
  std::thread sender_;
  std::chrono::duration<double> packing_{};
  std::chrono::duration<double> held_back_{};
};

}  // namespace whorl::les
