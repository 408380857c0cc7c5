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

View Pipeline::scratch_for(const View& values, int slot, int half) const {
  View view = transport_.scratch();
  view.data = view.as<std::byte>() + (2 * slot + half) * transport_.traits().segment_bytes;
  view.shape = {.c = values.size()};
  view.dtype = compresses(values) ? DType::bfloat16 : values.dtype;
  return view;
}

void Pipeline::send_receive(const View& send, int to, const Output& receive, int from) {
  const Index length = segment_length(send);
  for (Index first = 0; first < std::max(send.size(), receive.size()); first += length) {
    send_receive_segment(segment_of(send, first, length), to, {segment_of(receive, first, length), receive.accumulate},
                         from);
  }
}

void Pipeline::send_receive_segment(const View& send, int to, const Output& receive, int from) {
  if (in_flight_ && overlap(send, in_flight_->destination)) drain();
  const int slot = in_flight_ ? 1 - in_flight_->slot : 0;
  const Message outgoing{.values = compresses(send) ? scratch_for(send, slot, 0) : send, .rank = to};
  const bool lands_in_place = !receive.accumulate && !compresses(receive);
  const Message incoming{.values = lands_in_place ? View(receive) : scratch_for(receive, slot, 1), .rank = from};

  if (compresses(send)) transport_.put({outgoing.values}, send);
  transport_.start(slot, {&outgoing, 1}, {&incoming, 1});
  drain();
  in_flight_ = {.slot = slot, .incoming = incoming.values, .destination = receive};
}

void Pipeline::drain() {
  if (!in_flight_) return;
  const auto [slot, incoming, destination] = *in_flight_;
  in_flight_.reset();
  transport_.finish(slot);
  if (incoming.data != destination.data) transport_.put(destination, incoming);
}

void Pipeline::round(const View& values) {
  drain();
  for (Index first = 0; compresses(values) && first < values.size(); first += segment_length(values)) {
    const View segment = segment_of(values, first, segment_length(values));
    transport_.put({scratch_for(segment, 0, 0)}, segment);
    transport_.put({segment}, scratch_for(segment, 0, 0));
  }
}

}  // namespace whorl::dist::detail
