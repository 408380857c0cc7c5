#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/same_state.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

struct Likeness {
  double lowest = INFINITY;
  double highest = -INFINITY;
  double difference = 0;

  bool is_within(double share) const {
    return difference == 0 || difference <= share * (highest - lowest) + 1e-6 * std::abs(highest);
  }
};

/// Returns up to nine pieces that lie evenly along a sample, its first and its last among them.
std::vector<Box> probes_of(const Block& block) {
  std::vector<Box> all;
  for_each_piece({.size = block.extent}, (Index{1} << 14) / block.channels,
                 [&](const Box& piece) { all.push_back(piece); });
  constexpr std::size_t gaps = 8;
  if (all.size() <= gaps) return all;
  std::vector<Box> probes;
  for (std::size_t i = 0; i <= gaps; ++i) probes.push_back(all[i * (all.size() - 1) / gaps]);
  return probes;
}

}  // namespace

bool are_same_state(ArrayReader& reader, const Block& a, Index in_a, const Block& b, Index in_b) {
  if (a.extent != b.extent || a.channels != b.channels) return false;
  std::vector<Likeness> channels(a.channels);
  for (const Box& box : probes_of(a)) {
    std::vector<double> ours(volume(box.size) * a.channels);
    std::vector<double> theirs(ours.size());
    read_exactly(reader, a, in_a, box, ours.data());
    read_exactly(reader, b, in_b, box, theirs.data());
    for (std::size_t i = 0; i < ours.size(); ++i) {
      if (std::isnan(ours[i]) != std::isnan(theirs[i])) return false;
      Likeness& channel = channels[i % channels.size()];
      channel = {.lowest = std::fmin(channel.lowest, ours[i]),
                 .highest = std::fmax(channel.highest, ours[i]),
                 .difference = std::fmax(channel.difference, std::abs(ours[i] - theirs[i]))};
    }
  }
  return std::ranges::all_of(channels, [](const Likeness& one) { return one.is_within(1e-3); }) &&
         std::ranges::any_of(channels, [](const Likeness& one) { return one.highest > 0 || one.lowest < 0; });
}

}  // namespace whorl::io::detail
