#pragma once

#include <whorl/core/tensor.h>
#include <whorl/dist/group.h>

#include <cstdint>
#include <memory>

namespace whorl::dist {

enum class Algorithm : std::uint8_t {
  automatic,  ///< The ring, except for short messages.
  ring,       ///< Whorl's reduce-scatter and all-gather.
  library,    ///< MPI_Allreduce or ncclAllReduce.
};

/// How tensors travel between the ranks of a group.
enum class Route : std::uint8_t {
  none,        ///< There is one rank.
  mpi,         ///< Between CPUs.
  nccl,        ///< Between GPUs.
  staged_mpi,  ///< Through pinned host memory, because ranks share a GPU and NCCL refuses that.
};

/// All ranks must ask together.
Route route_for(const Group& group, Device device);

/// Sums tensors over the ranks of a group, in place. All ranks make the same calls in the same order.
/// Sums that may be in flight at the same time need a communicator each.
class Communicator {
 public:
  static std::shared_ptr<Communicator> create(const Group& group, Device device,
                                              Algorithm algorithm = Algorithm::automatic);
  virtual ~Communicator() = default;

  virtual Route route() const = 0;

  /// Starts a sum that follows the device's work so far, and runs beside its later work.
  /// The values must stay alive and untouched until `finish`.
  virtual void start_sum(const View& values) = 0;

  /// Makes the device's later work wait for all sums that were started.
  virtual void finish() = 0;

  virtual void sum(const View& values) {
    start_sum(values);
    finish();
  }
};

}  // namespace whorl::dist
