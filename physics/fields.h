#pragma once

#include <whorl/core/shape.h>

#include <cmath>
#include <vector>

namespace whorl::physics {

/// Samples on the host, channels last. NaN marks a masked value.
struct Fields {
  Shape shape;
  std::vector<float> values;
};

/// Makes `values` NaN wherever the fields are.
inline void mask_like(const Fields& fields, std::vector<float>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(fields.values[i])) values[i] = NAN;
  }
}

/// Every line of one channel along an axis, as where it starts among the values, and the step from cell to cell.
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
