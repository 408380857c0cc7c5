// Reads a data set's values exactly as its files store them, for archives.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/support/stored_type.h>

namespace whorl::io {

namespace detail {
class ArrayReader;
}  // namespace detail

/// Any thread may use a StoredReader.
class StoredReader {
 public:
  /// Reads the attributes of each of the data's arrays.
  explicit StoredReader(Dataset data);

  const StoredTypes& types() const { return types_; }

  /// Returns a box's stored values, channels last. NaN, infinity and fill values are passed through. A cell that was
  /// never written is `StoredType::gap` with `Selection::mask_invalid`, and otherwise throws an InputError.
  std::vector<StoredValue> read(Index sample, const Box& box) const;

 private:
  Dataset data_;
  StoredTypes types_;
  std::shared_ptr<detail::ArrayReader> reader_;
};

}  // namespace whorl::io
