// The transport that sends host buffers over MPI.
#pragma once

#include <whorl/dist/collectives/shared_ring.h>
#include <whorl/dist/collectives/transport.h>
#include <whorl/dist/ranks/mpi_handles.h>

#include <array>
#include <atomic>
#include <vector>

namespace whorl::dist::detail {

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(const Group& group);

  Traits traits() const override;
  View scratch() override;
  void start(int slot, std::span<const Message> sends, std::span<const Message> receives) override;
  void finish(int slot) override { wait(requests_[slot]); }
  void put(const Output& into, const View& from) override;
  bool sum_in_shared_memory(const View& values) override;
  void library_sum(const View& values) override;

  /// In the background, `library_sum` uses MPI_Iallreduce, which `cancel` can interrupt. All ranks must choose alike.
  void set_in_background(bool in_background) { in_background_ = in_background; }
  /// Makes waits sleep between polls, which leaves the core to a backward pass that is still running.
  void set_sleep_between_polls(bool sleeps) { sleeps_between_polls_ = sleeps; }
  /// Makes every wait throw. Call this when the other ranks may never answer.
  void cancel() { cancelled_ = true; }

 private:
  /// Aligns the scratch memory: Linux copies a message less than half as fast between unlike alignments.
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  void wait(std::vector<MPI_Request>& requests) const;
  void wait_until(const std::function<bool()>& is_done) const;

  MpiComm comm_;
  bool spans_hosts_;
  std::unique_ptr<SharedRing> shared_ring_;
  std::vector<CacheLine> scratch_;
  std::array<std::vector<MPI_Request>, slots> requests_;
  bool in_background_ = false;
  std::atomic<bool> sleeps_between_polls_ = false;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace whorl::dist::detail
