#pragma once

#include <whorl/dist/collectives/shared_ring.h>
#include <whorl/dist/collectives/transport.h>
#include <whorl/dist/ranks/mpi_handles.h>

#include <array>
#include <atomic>
#include <vector>

namespace whorl::dist::detail {

/// Between host buffers.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(const Group& group);

  Traits traits() const override;
  View scratch() override;
  void start(int lane, std::span<const Message> sends, std::span<const Message> receives) override;
  void finish(int lane) override { wait(requests_[lane]); }
  void put(const Output& into, const View& from) override;
  bool sum_in_shared_memory(const View& values) override;
  void library_sum(const View& values) override;

  /// In the background, the library's sum is one that can be given up. All ranks must choose alike.
  void set_in_background(bool in_background) { in_background_ = in_background; }
  /// A patient wait sleeps between polls, and leaves the core to a backward pass that is still running.
  void set_patient(bool patient) { patient_ = patient; }
  /// Makes waits throw, for when the other ranks may never answer.
  void give_up() { given_up_ = true; }

 private:
  /// The system copies messages less than half as fast to an address that is not aligned like their source.
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  void wait(std::vector<MPI_Request>& requests) const;
  void wait_until(const std::function<bool()>& is_done) const;

  MpiComm comm_;
  bool spans_hosts_;
  std::unique_ptr<SharedRing> shared_ring_;
  std::vector<CacheLine> scratch_;
  std::array<std::vector<MPI_Request>, lanes> requests_;
  bool in_background_ = false;
  std::atomic<bool> patient_ = false;
  std::atomic<bool> given_up_ = false;
};

}  // namespace whorl::dist::detail
