// Flow fields in host memory, on which the statistics of this folder are computed.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/core/shard.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace whorl::physics {

/// A batch of samples, channels last. NaN marks a masked value.
struct Fields {
  Shape shape;
  std::vector<float> values;
};

/// Sets `values` to NaN wherever `fields` is NaN.
inline void mask_like(const Fields& fields, std::vector<float>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(fields.values[i])) values[i] = NAN;
  }
}

/// Returns the fields with 0 for each masked value, as a network sees them.
inline Fields zero_filled(Fields fields) {
  std::ranges::replace_if(fields.values, [](float value) { return std::isnan(value); }, 0);
  return fields;
}

inline Fields samples_of(const Fields& fields, Range samples) {
  const auto start = [&](Index sample) { return fields.values.begin() + fields.shape.offset(sample, 0, 0, 0); };
  return {.shape = fields.shape.with_samples(samples.count), .values = {start(samples.first), start(samples.end())}};
}

/// All lines of one channel along an axis. Cell i of a line is the value at `starts[line] + i * step`.
struct Lines {
  Lines(const Shape& shape, int axis, Index channel)
      : length(shape.space()[axis]), step(shape.offset(0, Index{axis == 0}, Index{axis == 1}, Index{axis == 2})) {
    for (Index block = 0; block < shape.size(); block += length * step) {
      for (Index first = channel; first < step; first += shape.c) starts.push_back(block + first);
    }
  }

  Index length;
  Index step;
  std::vector<Index> starts;
};

}  // namespace whorl::physics
