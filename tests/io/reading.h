#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>

#include <string>
#include <vector>

namespace whorl::test {

/// Within a property: any number from `first` to `last`.
inline Index pick(Index first, Index last) { return *rc::gen::resize(100, rc::gen::inRange(first, last + 1)); }

inline std::vector<float> read_box(const io::Dataset& data, Index sample, const io::Box& box,
                                   const io::Normalization& normalization = {}) {
  std::vector<float> values(volume(box.size) * data.channels().size());
  data.read(sample, box, normalization, values.data());
  return values;
}

inline std::vector<float> read_sample(const io::Dataset& data, Index sample) {
  return read_box(data, sample, {.size = data.extent(sample)});
}

/// All samples, one after another.
inline std::vector<float> read_all(const io::Dataset& data) {
  std::vector<float> values;
  for (Index sample = 0; sample < data.size(); ++sample) {
    for (const float value : read_sample(data, sample)) values.push_back(value);
  }
  return values;
}

/// Writes a data set of the values `first`, `first + 1`, ... and returns the path.
inline std::string write_counting(const std::string& path, const std::string& name, const std::vector<Index>& shape,
                                  double first = 0, const Storage& storage = {}) {
  write_hdf5(path, name, shape, counting(shape, first), storage);
  return path;
}

/// The message must contain all the words.
}  // namespace whorl::test
