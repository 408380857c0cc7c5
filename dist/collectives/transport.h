#pragma once

#include <whorl/core/bfloat16.h>
#include <whorl/dist/collectives/communicator.h>

namespace whorl::dist::detail {

/// Moves and adds values, over MPI or NCCL. Calls take effect in their order, except that the messages of a lane
/// travel from `start` to `finish`, beside whatever is called between the two.
class Transport {
 public:
  static constexpr int lanes = 2;

  struct Traits {
    std::size_t segment_bytes;  ///< Long messages are cut into these, so that one is added while the next travels.
    std::size_t hop_bytes;      ///< About what could have travelled in the time that any message takes to arrive.
    Index segments_a_turn = 8;  ///< Of each rank's part. A longer sum takes several turns round the ring.
  };

  virtual ~Transport() = default;

  virtual Traits traits() const = 0;
  /// Room for two segments in each lane.
  virtual View scratch() = 0;

  /// Empty messages are not sent. Those between two ranks arrive in their order.
  virtual void start(int lane, std::span<const Message> sends, std::span<const Message> receives) = 0;
  virtual void finish(int lane) = 0;

  /// Converts between float32 and bfloat16 where the types differ.
  virtual void put(const Output& into, const View& from) = 0;
  /// The ring of all ranks without messages, where they share memory. False if it cannot be done.
  virtual bool sum_in_shared_memory(const View& /*values*/) { return false; }
  /// The library's own all-reduce.
  virtual void library_sum(const View& values) = 0;
};

/// Calls `work(into, from)` with pointers of the types that `Transport::put` may meet.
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
