#include <whorl/codec/version_2/padded_grid.h>

#include <algorithm>

namespace whorl::codec::version_2 {
namespace {

Index squared_length(const Extent& step) { return step[0] * step[0] + step[1] * step[1] + step[2] * step[2]; }

}  // namespace

PaddedGrid::PaddedGrid(const Extent& size)
    : size(size),
      margin(each_axis([&](int axis) { return std::min(reach, size[axis] - 1); })),
      padded(each_axis([&](int axis) { return size[axis] + 2 * margin[axis]; })) {}

std::vector<PaddedGrid::Tap> PaddedGrid::taps(Index channel, bool within_slice) const {
  const bool is_volume = std::ranges::min(size) > 1;
  const int slowest = size[0] > 1 ? 0 : 1;
  std::vector<Tap> taps;
  for (int back = 0; back <= std::min<Index>(channel, 2); ++back) {
    for (Index z = -margin[0]; z <= margin[0]; ++z) {
      for (Index y = -margin[1]; y <= margin[1]; ++y) {
        for (Index x = -margin[2]; x <= margin[2]; ++x) {
          const Extent step{z, y, x};
          const Index in_own_channel = is_volume ? 6 : 10;
          const Index farthest = back > 0 ? 5 : in_own_channel;
          if (squared_length(step) > farthest || (back == 0 && step >= Extent{}) || (within_slice && step[slowest] < 0))
            continue;
          taps.push_back({.channels_back = back, .step = step, .distance = (z * padded[1] + y) * padded[2] + x});
        }
      }
    }
  }
  std::ranges::stable_sort(taps, {}, [](const Tap& tap) {
    return tap.channels_back > 0 ? 2 * squared_length(tap.step) + 2 : squared_length(tap.step);
  });
  return taps;
}

}  // namespace whorl::codec::version_2
