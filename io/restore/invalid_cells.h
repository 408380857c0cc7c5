// The mask of a file of plain latents: which values are invalid, and what the source stored in their place.
// A value outside its valid range counts as invalid, since a model's output is clamped to that range.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/support/stored_type.h>

#include <optional>

namespace whorl::io::detail {

/// Samples are cut into blocks, and equal blocks are stored once, so a mask that never moves costs almost nothing.
class InvalidCells {
 public:
  /// Returns the data's mask as bytes, or an empty string if every value is valid. Reads all the data, if it is opened
  /// with `mask_invalid`.
  static std::string find(const Dataset& data);

  /// Throws an InputError that names `archive` unless the bytes are a mask of fields of that shape.
  /// `types` are those of the source, if they are known.
  InvalidCells(std::string bytes, const Shape& fields, std::optional<StoredTypes> types, std::string archive);

  /// Returns the number that a value from `for_each` stands for, or NaN if it is missing or not finite.
  double physical_of(Index sample, Index index, StoredValue value) const;

  /// Visits each invalid value of a box, with its index among the box's values, channels last.
  void for_each(Index sample, const Box& box, const std::function<void(Index, StoredValue)>& visit);

 private:
  void expect(bool is_whole) const;
  void unpack(std::uint64_t number, Index cells);

  std::string bytes_;
  Shape fields_;
  std::optional<StoredTypes> types_;
  std::string archive_;
  Extent block_{};
  std::vector<std::uint64_t> numbers_;  // for each block of each sample: 0 if all is valid, else its pattern's number
  std::vector<std::uint64_t> ends_;     // the byte at which the index ends, and then each pattern

  struct Invalid {
    Index cell;
    Index channel;
    StoredValue value;
  };
  std::uint64_t unpacked_number_ = 0;
  std::vector<Invalid> unpacked_;
};

}  // namespace whorl::io::detail
