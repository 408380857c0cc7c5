#pragma once

#include <whorl/dist/collectives/transport.h>

#include <optional>

namespace whorl::dist::detail {

/// Passes values on in segments, so that one is added while the next travels, and the scratch memory stays in cache.
class Pipeline {
 public:
  /// If `narrow`, float32 travels as bfloat16.
  Pipeline(Transport& transport, bool narrow) : transport_(transport), narrow_(narrow) {}

  /// Either side may be empty. The last segment may still be on its way until `drain`.
  void pass(const View& send, int to, const Output& receive, int from);
  void drain();

  Index turn_length(const View& values) const { return transport_.traits().segments_a_turn * segment_length(values); }

  /// Rounds values as the wire would, so that their sender keeps the same bits as those who receive them.
  void round(const View& values);

 private:
  struct Segment {
    int lane;
    View arriving;
    Output destination;
  };

  bool narrows(const View& values) const { return narrow_ && values.dtype == DType::float32; }

  Index segment_length(const View& values) const;
  /// One of a lane's two places, for these values as they travel.
  View scratch_for(const View& values, int lane, int place) const;
  void pass_segment(const View& send, int to, const Output& receive, int from);

  Transport& transport_;
  bool narrow_;
  std::optional<Segment> travelling_;
};

}  // namespace whorl::dist::detail
