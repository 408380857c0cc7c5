#include <whorl/core/check.h>
#include <whorl/io/normalization.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace whorl::io {

static_assert(std::is_trivially_copyable_v<Moments>);

// The pairwise update of Chan, Golub and LeVeque, in which a large mean does not swamp a small variance.
void Moments::merge(const Moments& other) {
  if (other.count == 0) return;
  const double share = other.count / (count + other.count);
  const double distance = other.mean - mean;
  mean += distance * share;
  m2 += other.m2 + distance * distance * count * share;
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

double Moments::std() const { return count > 0 ? std::sqrt(m2 / count) : 0; }

Normalization Normalization::standard(std::span<const Moments> channels) {
  Normalization result;
  for (const Moments& channel : channels) {
    result.offset.push_back(channel.mean);
    result.scale.push_back(channel.max > channel.min && channel.std() > 0 ? channel.std() : 1);
  }
  return result;
}

Normalization Normalization::minmax(std::span<const Moments> channels) {
  Normalization result;
  for (const Moments& channel : channels) {
    const double half_range = (channel.max - channel.min) / 2;
    result.offset.push_back(half_range > 0 ? channel.min + half_range : channel.mean);
    result.scale.push_back(half_range > 0 ? half_range : 1);
  }
  return result;
}

void Normalization::restore(std::span<float> channels_last) const {
  const std::size_t channels = offset.size();
  if (channels == 0) return;
  require(scale.size() == channels && channels_last.size() % channels == 0,
          "A normalisation with {} offsets and {} scales does not fit {} values.", channels, scale.size(),
          channels_last.size());
  for (std::size_t cell = 0; cell < channels_last.size(); cell += channels) {
    for (std::size_t c = 0; c < channels; ++c) {
      channels_last[cell + c] = static_cast<float>(channels_last[cell + c] * scale[c] + offset[c]);
    }
  }
}

}  // namespace whorl::io
