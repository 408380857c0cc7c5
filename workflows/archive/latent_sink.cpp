#include <whorl/workflows/archive/latent_sink.h>

#include <cmath>

namespace whorl::workflows {

bool needs_float64(const io::Normalization& normalization) {
  constexpr double largest_mean = 1e4;  // in units of the scale, at which float32 has steps of a thousandth of it
  for (std::size_t c = 0; c < normalization.offset.size(); ++c) {
    // A constant channel has the scale 1.
    if (normalization.scale[c] != 1 && std::abs(normalization.offset[c]) > largest_mean * normalization.scale[c])
      return true;
  }
  return false;
}

void LatentSink::write(Index sample, const io::Box& box, std::span<const float> values) {
  const std::size_t channels = values.size() / volume(box.size);
  std::vector<float> floats(values.begin(), values.end());
  const auto for_each_masked = [&](const std::function<void(Index, io::StoredValue)>& visit) {
    if (mask_) mask_->for_each(first_sample_ + sample, box, visit);
  };
  const auto physical_of = [&](Index i, io::StoredValue value) {
    return mask_->physical_of(first_sample_ + sample, i, value);
  };
  if (types_ == nullptr && !needs_float64(normalization_)) {
    normalization_.restore(floats, box);
    for_each_masked([&](Index i, io::StoredValue value) { floats[i] = static_cast<float>(physical_of(i, value)); });
    output_.write(sample, box, floats);
    return;
  }
  const std::vector<io::StoredType> types = types_ != nullptr
                                                ? types_->of(first_sample_ + sample)
                                                : std::vector<io::StoredType>(channels, {.bytes = sizeof(double)});
  normalization_.add_profile(1, box, floats.data());
  std::vector<io::StoredValue> stored(floats.size());
  for (std::size_t c = 0; c < channels; ++c) {
    const double scale = normalization_.scale.empty() ? 1 : normalization_.scale[c];
    const double offset = normalization_.offset.empty() ? 0 : normalization_.offset[c];
    for (std::size_t i = c; i < stored.size(); i += channels)
      stored[i] = types[c].from_physical(floats[i] * scale + offset);
  }
  for_each_masked([&](Index i, io::StoredValue value) {
    stored[i] = types_ != nullptr ? value : types[0].from_physical(physical_of(i, value));
  });
  output_.write_stored(sample, box, stored, types);
}

}  // namespace whorl::workflows
