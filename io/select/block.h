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
  /// `ranges` has one of the slice's for each letter. `described` holds the merged axes that the files state.
  Block(std::vector<Array> arrays, const Selection& selection, const std::vector<std::string>& ranges,
        const std::string& described);

  /// Throws an InputError unless this block has the same channels as `first`.
  void require_like(const Block& first) const;

  /// Returns the first field's array, which stands for the block in names and messages.
  const Array& array() const { return fields.front().array; }

  // The samples count through (outer, time steps, inner). Each pair of an outer and an inner index is a *lane*.
  Index time_steps() const;
  Index lanes() const { return samples.count / time_steps(); }
  Index inner_samples() const;
  /// Whether the block is the flow at one time, whole or cut into planes.
  bool is_snapshot() const;
  /// Returns the block with only some of its time steps, which must be consecutive in its arrays.
  Block with_steps(const StridedRange& steps) const { return with_steps(steps, letters.find('t')); }
  /// Does the same along any of the `letters` that count samples.
  Block with_steps(const StridedRange& steps, std::size_t letter) const;

  std::vector<Field> fields;
  std::string letters;
  Indices counts;  ///< The selected length for each letter. It is 1 for component axes, which differ by field.
  Range samples;
  Extent extent{1, 1, 1};
  Index channels = 0;
  TimeList times;          ///< One for each time step, or none.
  bool continues = false;  ///< Whether its steps follow those of the block before it.
  /// For each axis of `extent`, the arrays that may hold its positions, best first.
  std::array<std::vector<std::shared_ptr<const Array>>, 3> coordinates;
};

}  // namespace whorl::io::detail
