// Collective operations on tensors: all-reduce, reduce-scatter, all-gather and point-to-point exchange.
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

/// How an all-reduce is done.
enum class Algorithm : std::uint8_t {
  automatic,     ///< Chooses by the message's size and by the numbers of ranks and hosts.
  ring,          ///< Whorl's pipelined reduce-scatter and all-gather.
  hierarchical,  ///< A ring within each host, and rings between the hosts.
  library,       ///< MPI_Allreduce or ncclAllReduce.
  server,        ///< A parameter server: the root adds all ranks' values and sends the sum back.
};

struct SumOptions {
  Algorithm algorithm = Algorithm::automatic;
  /// Sends float32 as bfloat16, rounding at each hop. `Algorithm::library` ignores this.
  bool bfloat16_wire = false;
};

/// For Whorl's own use: the library that carries tensors between the ranks of a group.
enum class CommBackend : std::uint8_t {
  none,        ///< The group has one rank, so nothing is sent.
  mpi,         ///< MPI, between CPUs.
  nccl,        ///< NCCL, between GPUs.
  staged_mpi,  ///< MPI through pinned host memory, because ranks share a GPU and NCCL refuses that.
};

/// For Whorl's own use: returns the backend that `device` would get. All ranks must call this together.
CommBackend comm_backend_for(const Group& group, Device device);

/// A tensor to send to `rank`, or to receive from it.
struct Message {
  View values;
  int rank = 0;
};

/// Returns a shard's part of a buffer of `values` elements. Parts start at multiples of 16, as the tensors of a flat
/// buffer do.
Range aligned_part(Shard shard, Index values);

/// Moves tensors between the ranks of a group. Each call is ordered after the work already enqueued on the device. All
/// ranks must make the same calls in the same order, so operations that may overlap need a communicator each.
class Communicator {
 public:
  static std::shared_ptr<Communicator> create(const Group& group, Device device, SumOptions options = {});
  virtual ~Communicator() = default;

  virtual CommBackend backend() const = 0;
  Shard shard() const { return shard_; }

  /// All-reduce: replaces `values` by their sum over the ranks.
  void sum(const View& values);
  /// Starts a sum that overlaps with the device's later work. `values` must stay alive and untouched until `finish`.
  void start_sum(const View& values);
  /// Makes the device's later work wait for all sums that were started.
  virtual void finish() = 0;

  /// Leaves the sum over the ranks in this rank's `aligned_part` of `values`.
  void reduce_scatter(const View& values);
  /// Copies each rank's `aligned_part` of `values` to all other ranks.
  void all_gather(const View& values);

  /// Sends and receives point-to-point messages as one operation.
  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives);

 protected:  // For Whorl's own use: only Whorl's backends derive from this class.
  struct Job {
    const char* name;
    std::vector<View> operands;
    /// Runs the operation on the operands, or on their staged copies in host memory.
    std::function<void(detail::Transport&, std::span<const View>)> run;
  };

  Communicator(const Group& group, SumOptions options);

 private:
  /// Starts a job. Unless `in_background` is set, the caller calls `finish` straight away.
  virtual void start(Job job, bool in_background) = 0;
  void complete(Job job);
  Job sum_job(const View& values) const;

  Shard shard_;
  SumOptions options_;
  std::shared_ptr<const detail::Topology> topology_;
};

}  // namespace whorl::dist
