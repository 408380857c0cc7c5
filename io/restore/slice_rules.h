// Cuts a file's other variables as `Selection::slice` cut its fields, so that coordinates and series still fit them.
#pragma once

#include <whorl/io/restore/hdf5_objects.h>
#include <whorl/io/select/block.h>

#include <map>
#include <set>

namespace whorl::io::detail {

/// The caller must hold `hdf5::lock()`.
class SliceRules {
 public:
  /// `letters` is `Selection::axes`. `data_set` is invalid for a field that is computed.
  void add(const Field& field, const std::string& letters, const hdf5::Handle& data_set);

  /// Returns the part of a data set that goes with the selected part of the fields. Dimension scales decide where the
  /// file has them, and otherwise names and lengths do. Returns nothing if axes of one length were cut differently.
  std::optional<Hyperslab> selection_of(hid_t data_set, const std::string& path, const Indices& shape) const;

 private:
  struct Axis {
    char letter;
    Index length;
    Index first;
    Index count;
    Index step;

    StridedRange selected() const { return {.first = first, .count = count, .step = step}; }
    auto operator<=>(const Axis&) const = default;
  };
  using Axes = std::vector<Axis>;

  const std::set<Axes>& fields_nearest(std::string path) const;
  static std::optional<Hyperslab> by_shape(const std::set<Axes>& fields, const Indices& shape);
  static std::optional<StridedRange> by_length(const std::set<Axes>& fields, Index length, char letter);

  bool cuts_anything_ = false;
  std::map<hdf5::ObjectId, Axis> by_scale_;
  std::map<std::string, std::set<Axes>> below_group_;  // the axes of the fields at any depth below each group
};

}  // namespace whorl::io::detail
