#include <whorl/io/layouts/names.h>
#include <whorl/io/restore/slice_rules.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

/// Returns the dimension scales of each axis. A scale is its own.
std::vector<std::vector<hdf5::ObjectId>> scale_ids_of(hid_t data_set, std::size_t rank) {
  std::vector<std::vector<hdf5::ObjectId>> scales(rank);
  const hdf5::ObjectId own = hdf5::id_of(data_set);
  if (rank > 0 && H5Aexists(data_set, "CLASS") > 0 && hdf5::attribute(data_set, "CLASS").text() == "DIMENSION_SCALE")
    scales[0].push_back(own);
  if (H5Aexists(data_set, "DIMENSION_LIST") <= 0) return scales;
  const hdf5::Handle attribute(H5Aopen(data_set, "DIMENSION_LIST", H5P_DEFAULT));
  std::vector<hvl_t> lists(rank);
  if (hdf5::shape_of(*hdf5::Handle(H5Aget_space(*attribute))) != Indices{static_cast<Index>(rank)} ||
      H5Aread(*attribute, *hdf5::Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), lists.data()) < 0)
    return scales;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (const hobj_ref_t address : std::span(static_cast<const hobj_ref_t*>(lists[axis].p), lists[axis].len))
      scales[axis].push_back({.file = own.file, .address = address});
    H5free_memory(lists[axis].p);
  }
  return scales;
}

}  // namespace

void SliceRules::add(const Field& field, const std::string& letters, const hdf5::Handle& data_set) {
  Axes axes;
  for (const auto& [role, letter, steps] : field.axes) {
    const Axis& axis = axes.emplace_back(Axis{.letter = letter == no_letter ? 'n' : letters[letter],
                                              .length = field.array.shape[axes.size()],
                                              .first = steps.first,
                                              .count = steps.count,
                                              .step = steps.step});
    cuts_anything_ |= axis.count != axis.length;
  }
  if (data_set.valid()) {
    const auto scales = scale_ids_of(*data_set, axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      for (const hdf5::ObjectId& scale : scales[i]) by_scale_.try_emplace(scale, axes[i]);
    }
  }
  for (std::string group = field.array.path; !group.empty();) {
    group.resize(group.rfind('/'));
    below_group_[group].insert(axes);
  }
}

const std::set<SliceRules::Axes>& SliceRules::fields_nearest(std::string path) const {
  while (!below_group_.contains(path)) path.resize(path.rfind('/'));
  return below_group_.at(path);
}

/// Matches a variable on a field's whole grid: with all its axes, or without components, or in space alone.
std::optional<Hyperslab> SliceRules::by_shape(const std::set<Axes>& fields, const Indices& shape) {
  for (const std::string_view absent : {"", "c", "tn", "ctn"}) {
    for (Axes axes : fields) {
      std::erase_if(axes, [&](const Axis& axis) { return absent.find(axis.letter) != std::string_view::npos; });
      if (!std::ranges::equal(axes, shape, {}, &Axis::length)) continue;
      Hyperslab slab;
      for (const Axis& axis : axes) slab.push_back(axis.selected());
      return slab;
    }
  }
  return std::nullopt;
}

/// `letter` is the axis that the variable's name suggests, or 0.
std::optional<StridedRange> SliceRules::by_length(const std::set<Axes>& fields, Index length, char letter) {
  std::set<Axis> alike;
  for (const Axes& axes : fields) {
    for (Axis axis : axes) {
      if (axis.length != length) continue;
      if (axis.letter == letter) return axis.selected();
      if (std::exchange(axis.letter, '\0') != 'c') alike.insert(axis);
    }
  }
  if (alike.size() > 1) return std::nullopt;
  return alike.empty() ? StridedRange{.count = length} : alike.begin()->selected();
}

std::optional<Hyperslab> SliceRules::selection_of(hid_t data_set, const std::string& path, const Indices& shape) const {
  Hyperslab slab = whole(shape);
  if (!cuts_anything_) return slab;
  const std::set<Axes>& fields = fields_nearest(path);
  const std::optional<Hyperslab> on_grid = shape.size() > 1 ? by_shape(fields, shape) : std::nullopt;
  const auto scales = scale_ids_of(data_set, shape.size());
  const bool is_list = std::ranges::count(shape, 1) + 1 == std::ssize(shape);
  const char letter = is_list ? letter_for(path.substr(path.rfind('/') + 1)) : '\0';
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!scales[axis].empty() && !by_scale_.empty()) {
      for (const hdf5::ObjectId& scale : scales[axis]) {
        const auto found = by_scale_.find(scale);
        if (found != by_scale_.end() && found->second.length == shape[axis]) slab[axis] = found->second.selected();
      }
      continue;
    }
    const std::optional<StridedRange> range = on_grid ? (*on_grid)[axis] : by_length(fields, shape[axis], letter);
    if (!range) return std::nullopt;
    slab[axis] = *range;
  }
  return slab;
}

}  // namespace whorl::io::detail
