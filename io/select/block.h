#pragma once

#include <whorl/io/layouts/axes.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// The selected part of an array, and where it goes among a sample's channels.
struct Field {
  struct Axis {
    Role role;
    int letter;  ///< Its place in `--axes`. `no_letter` if it has the length 1, and so is the same everywhere.
    Steps steps;
  };

  Array array;
  std::vector<Axis> axes;
  Index first_channel = 0;

  Index components() const;
  Slab selected() const;
  std::vector<std::string> channel_names(const std::string& field) const;
};

/// Consecutive samples that come from the same arrays. A field that lacks an axis is repeated along it.
struct Block {
  Block(std::vector<Array> arrays, const Selection& selection, const std::string& described);

  void require_like(const Block& first) const;

  std::vector<Field> fields;
  std::string letters;
  Indices counts;  ///< For each letter. Those of components are 1, since each field has its own.
  Range samples;
  Extent extent{1, 1, 1};
  Index channels = 0;
};

}  // namespace whorl::io::detail
