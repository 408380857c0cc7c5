// Double-buffered sending and receiving, from which the all-reduce algorithms are built.
#pragma once

#include <whorl/dist/collectives/transport.h>

#include <optional>

namespace whorl::dist::detail {

/// Sends values in segments, so that one is added while the next is in flight and scratch memory stays in cache.
class Pipeline {
 public:
  /// If `compress` is set, float32 values are sent as bfloat16.
  Pipeline(Transport& transport, bool compress) : transport_(transport), compress_(compress) {}

  /// Works like MPI_Sendrecv, and either side may be empty. The last segment may stay in flight until `drain`.
  void send_receive(const View& send, int to, const Output& receive, int from);
  /// Waits for the segment in flight, and stores it.
  void drain();

  /// Returns how many values of each rank's part go round the ring together.
  Index chunk_length(const View& values) const {
    return transport_.traits().segments_per_chunk * segment_length(values);
  }

  /// Rounds `values` as sending them would, so that the sender keeps the same bits as the receivers.
  void round(const View& values);

 private:
  struct Segment {
    int slot;
    View incoming;
    Output destination;
  };

  bool compresses(const View& values) const { return compress_ && values.dtype == DType::float32; }

  Index segment_length(const View& values) const;
  /// Returns scratch memory for `values` as they are sent. A slot's half 0 sends, and its half 1 receives.
  View scratch_for(const View& values, int slot, int half) const;
  void send_receive_segment(const View& send, int to, const Output& receive, int from);

  Transport& transport_;
  bool compress_;
  std::optional<Segment> in_flight_;
};

}  // namespace whorl::dist::detail
