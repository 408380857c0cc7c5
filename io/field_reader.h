// From one stored field to its channels of a sample.
#pragma once

#include <whorl/io/array_reader.h>
#include <whorl/io/dataset.h>

#include <vector>

namespace whorl::io::detail {

/// The selected part of a data set, and where it goes among a sample's channels.
struct Field {
  Array array;
  std::vector<Axis> axes;
  Index first_channel = 0;
};

/// How far apart neighbours are put.
struct Strides {
  Index cell = 1;
  Index channel = 1;
};

/// Reads a box of the field's own `sample` into its channels of `values`. `Value` is float or double.
template <class Value>
void read_field(ArrayReader& reader, const Field& field, Index sample, const Box& box,
                const Normalization& normalization, Strides strides, Value* values);

}  // namespace whorl::io::detail
