#pragma once

#include <whorl/core/tensor.h>
#include <whorl/dist/ranks/group.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace whorl::dist {

namespace detail {
class Transport;
struct Topology;
}  // namespace detail

enum class Algorithm : std::uint8_t {
  automatic,     ///< By the size of the message, the ranks and their hosts.
  ring,          ///< Whorl's pipelined reduce-scatter and all-gather.
  hierarchical,  ///< A ring within each host, and rings between the hosts.
  library,       ///< MPI_Allreduce or ncclAllReduce.
  server,        ///< The root adds all up and sends the sum back.
};

struct SumOptions {
  Algorithm algorithm = Algorithm::automatic;
  bool bfloat16_wire = false;  ///< Whorl's own algorithms round float32 to half its bytes for each hop.
};

/// For Whorl's own use: how tensors travel between the ranks of a group.
enum class Route : std::uint8_t {
  none,        ///< There is one rank.
  mpi,         ///< Between CPUs.
  nccl,        ///< Between GPUs.
  staged_mpi,  ///< Through pinned host memory, because ranks share a GPU and NCCL refuses that.
};

/// For Whorl's own use. All ranks must ask together.
Route route_for(const Group& group, Device device);

/// Values to or from a rank.
struct Message {
  View values;
  int rank = 0;
};

/// A shard's part of so many values. Parts start at multiples of 16, as the tensors of a flat buffer do.
Range aligned_part(Shard shard, Index values);

/// Moves tensors between the ranks of a group. Each call follows the device's work so far. All ranks make the same
/// calls in the same order, so work that may be in flight at the same time needs a communicator each.
class Communicator {
 public:
  static std::shared_ptr<Communicator> create(const Group& group, Device device, SumOptions options = {});
  virtual ~Communicator() = default;

  virtual Route route() const = 0;
  Shard shard() const { return shard_; }

  /// In place.
  void sum(const View& values);
  /// The same, beside the device's later work. The values must stay alive and untouched until `finish`.
  void start_sum(const View& values);
  /// Makes the device's later work wait for all sums that were started.
  virtual void finish() = 0;

  /// The two halves of the ring: each rank gets the sum of its `aligned_part`, and each rank gets all ranks' parts.
  void reduce_scatter(const View& values);
  void all_gather(const View& values);

  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives);

 protected:  // For Whorl's own use, as deriving from this class is.
  struct Job {
    const char* name;
    std::vector<View> operands;
    /// Gets the operands, or their copies on the host.
    std::function<void(detail::Transport&, std::span<const View>)> run;
  };

  Communicator(const Group& group, SumOptions options);

 private:
  /// Unless `in_background`, `finish` follows at once.
  virtual void start(Job job, bool in_background) = 0;
  void complete(Job job);
  Job sum_job(const View& values) const;

  Shard shard_;
  SumOptions options_;
  std::shared_ptr<const detail::Topology> topology_;
};

}  // namespace whorl::dist
