#include <whorl/core/check.h>
#include <whorl/io/select/normalization.h>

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

void Normalization::add_profile(float times, const Box& box, float* values, Order order) const {
  if (profile.empty()) return;
  const Shape shape = Shape::of(1, profile_size, std::ssize(scale));
  const Index cell_step = order == Order::channels_last ? shape.c : 1;
  const Index channel_step = order == Order::channels_last ? 1 : volume(box.size);
  const auto place = [&](int axis, Index i) { return profile_size[axis] > 1 ? box.origin[axis] + i : 0; };
  for (Index z = 0; z < box.size[0]; ++z) {
    for (Index y = 0; y < box.size[1]; ++y) {
      for (Index x = 0; x < box.size[2]; ++x, values += cell_step) {
        const float* mean = &profile[shape.offset(0, place(0, z), place(1, y), place(2, x))];
        for (Index c = 0; c < shape.c; ++c) values[c * channel_step] += times * mean[c];
      }
    }
  }
}

void Normalization::require_fits(const Extent& field) const {
  for (int axis = 0; axis < 3; ++axis) {
    require(profile_size[axis] == 1 || profile_size[axis] == field[axis],
            "The model removes a mean profile of {} cells ({} profile), so it cannot take fields of {}.",
            to_string(profile_size), "normalize"_option, to_string(field));
  }
}

// A profile is its own mirror image, so only the fluctuation changes its sign.
double Normalization::negated(std::size_t channel) const {
  return scale.empty() || !profile.empty() ? 0 : -2 * offset[channel] / scale[channel];
}

void Normalization::restore(std::span<float> channels_last, const Box& box) const {
  const std::size_t channels = offset.size();
  if (channels == 0) return;
  require(scale.size() == channels && channels_last.size() % channels == 0,
          "A normalisation with {} offsets and {} scales does not fit {} values.", channels, scale.size(),
          channels_last.size());
  require(profile.empty() || volume(box.size) * channels == channels_last.size(),
          "A normalisation with a profile must be told the box of the values that it restores.");
  add_profile(1, box, channels_last.data());
  for (std::size_t cell = 0; cell < channels_last.size(); cell += channels) {
    for (std::size_t c = 0; c < channels; ++c) {
      channels_last[cell + c] = static_cast<float>(channels_last[cell + c] * scale[c] + offset[c]);
    }
  }
}

}  // namespace whorl::io
