// The interface between the all-reduce algorithms and MPI or NCCL.
#pragma once

#include <whorl/core/bfloat16.h>
#include <whorl/dist/collectives/communicator.h>

namespace whorl::dist::detail {

/// Moves and adds values. Calls take effect in order, except that messages are in flight from `start` to `finish`. Each
/// of the two slots holds one such set of messages, which allows double buffering.
class Transport {
 public:
  static constexpr int slots = 2;

  struct Traits {
    std::size_t segment_bytes;  ///< Long messages are cut into segments of this size.
    std::size_t latency_bytes;  ///< The bytes that could be sent during one message's latency.
    /// Segments of each rank's part that go round the ring together. A longer sum is done in several such chunks.
    Index segments_per_chunk = 8;
  };

  virtual ~Transport() = default;

  virtual Traits traits() const = 0;
  /// Returns memory with room for two segments per slot.
  virtual View scratch() = 0;

  /// Starts the messages, skipping empty ones. Messages between two ranks arrive in the order in which they were sent.
  virtual void start(int slot, std::span<const Message> sends, std::span<const Message> receives) = 0;
  /// Orders later calls after the arrival of the slot's messages.
  virtual void finish(int slot) = 0;

  /// Copies or adds `from` to `into`, converting between float32 and bfloat16 if their types differ.
  virtual void put(const Output& into, const View& from) = 0;
  /// Sums over all ranks through shared memory. Returns false, having done nothing, if that is not possible.
  virtual bool sum_in_shared_memory(const View& /*values*/) { return false; }
  /// Calls MPI's or NCCL's own all-reduce.
  virtual void library_sum(const View& values) = 0;
};

/// Calls `work(into, from)` with typed pointers, for each pair of types that `Transport::put` accepts.
template <class Work>
void with_types(const View& into, const View& from, const Work& work) {
  if (into.dtype == DType::float64) {
    work(into.as<double>(), from.as<double>());
  } else if (into.dtype == DType::bfloat16) {
    work(into.as<Bfloat16>(), from.as<float>());
  } else if (from.dtype == DType::bfloat16) {
    work(into.as<float>(), from.as<Bfloat16>());
  } else {
    work(into.as<float>(), from.as<float>());
  }
}

}  // namespace whorl::dist::detail
