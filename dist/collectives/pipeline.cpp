#include <whorl/dist/collectives/pipeline.h>

#include <functional>

namespace whorl::dist::detail {
namespace {

bool overlap(const View& a, const View& b) {
  const auto starts_before_end = [](const View& one, const View& other) {
    return std::less()(one.as<std::byte>(), other.as<std::byte>() + other.bytes());
  };
  return starts_before_end(a, b) && starts_before_end(b, a);
}

View segment_of(const View& values, Index first, Index length) {
  const Index start = std::min(first, values.size());
  return values.flat_slice(start, std::min(length, values.size() - start));
}

}  // namespace

Index Pipeline::segment_length(const View& values) const {
  return static_cast<Index>(transport_.traits().segment_bytes / size_of(values.dtype));
}

View Pipeline::scratch_for(const View& values, int lane, int place) const {
  View view = transport_.scratch();
  view.data = view.as<std::byte>() + (2 * lane + place) * transport_.traits().segment_bytes;
  view.shape = {.c = values.size()};
  view.dtype = narrows(values) ? DType::bfloat16 : values.dtype;
  return view;
}

void Pipeline::pass(const View& send, int to, const Output& receive, int from) {
  const Index length = segment_length(send);
  for (Index first = 0; first < std::max(send.size(), receive.size()); first += length) {
    pass_segment(segment_of(send, first, length), to, {segment_of(receive, first, length), receive.accumulate}, from);
  }
}

void Pipeline::pass_segment(const View& send, int to, const Output& receive, int from) {
  if (travelling_ && overlap(send, travelling_->destination)) drain();
  const int lane = travelling_ ? 1 - travelling_->lane : 0;
  const Message leaving{.values = narrows(send) ? scratch_for(send, lane, 0) : send, .rank = to};
  const bool lands_in_place = !receive.accumulate && !narrows(receive);
  const Message arriving{.values = lands_in_place ? View(receive) : scratch_for(receive, lane, 1), .rank = from};

  if (narrows(send)) transport_.put({leaving.values}, send);
  transport_.start(lane, {&leaving, 1}, {&arriving, 1});
  drain();
  travelling_ = {.lane = lane, .arriving = arriving.values, .destination = receive};
}

void Pipeline::drain() {
  if (!travelling_) return;
  const auto [lane, arriving, destination] = *travelling_;
  travelling_.reset();
  transport_.finish(lane);
  if (arriving.data != destination.data) transport_.put(destination, arriving);
}

void Pipeline::round(const View& values) {
  drain();
  for (Index first = 0; narrows(values) && first < values.size(); first += segment_length(values)) {
    const View segment = segment_of(values, first, segment_length(values));
    transport_.put({scratch_for(segment, 0, 0)}, segment);
    transport_.put({segment}, scratch_for(segment, 0, 0));
  }
}

}  // namespace whorl::dist::detail
