// How a run of samples maps onto the arrays of a file.
#pragma once

#include <whorl/io/layouts/axes.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// The selected part of an array, and where it goes among a sample's channels.
struct Field {
  struct Axis {
    Role role;
    int letter;          ///< The index in `Selection::axes`, or `no_letter` for an axis of length 1 that is broadcast.
    StridedRange steps;  ///< The selected indices.
  };

  Array array;
  std::vector<Axis> axes;
  Index first_channel = 0;

  Index components() const;
  Hyperslab selected() const;
  std::vector<std::string> channel_names(const std::string& field) const;
};

/// Consecutive samples that come from the same arrays. A field that lacks an axis is broadcast along it.
struct Block {
  Block(std::vector<Array> arrays, const Selection& selection, const std::string& described);

  /// Throws an InputError unless this block has the same channels as `first`.
  void require_like(const Block& first) const;

  std::vector<Field> fields;
  std::string letters;
  Indices counts;  ///< The selected length for each letter. It is 1 for component axes, which differ by field.
  Range samples;
  Extent extent{1, 1, 1};
  Index channels = 0;
};

}  // namespace whorl::io::detail
