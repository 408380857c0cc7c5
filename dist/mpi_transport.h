#pragma once

#include <whorl/dist/mpi_handles.h>
#include <whorl/dist/ring.h>

#include <atomic>
#include <span>

namespace whorl::dist::detail {

/// Between host buffers. Each call returns when its work is done.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(const Group& group);

  Shard shard() const override { return shard_; }
  void exchange(const View& send, int to, const View& receive, int from) override;
  void add(const View& into, const View& from) override;
  void library_sum(const View& values) override;

  /// A patient wait sleeps between polls, and leaves the core to a backward pass that is still running.
  void set_patient(bool patient) { patient_ = patient; }

  /// Makes waits throw, for when the other ranks may never answer.
  void give_up() { given_up_ = true; }

 private:
  void wait(std::span<MPI_Request> requests) const;

  Shard shard_;
  MpiComm comm_;
  std::atomic<bool> patient_ = false;
  std::atomic<bool> given_up_ = false;
};

}  // namespace whorl::dist::detail
