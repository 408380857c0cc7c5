#include <whorl/io/restore/stored_parts.h>
#include <whorl/io/restore/value_copier.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace whorl::io::detail {
namespace {

using hdf5::checked;
using hdf5::Handle;

/// Values in memory, in the type that their file gives them. It frees their strings and lists.
class ValueBuffer {
 public:
  ValueBuffer(hid_t type, Index count) : type_(type), size_(H5Tget_size(type)), count_(count), bytes_(size_ * count) {}
  ValueBuffer(const ValueBuffer&) = delete;
  ValueBuffer& operator=(const ValueBuffer&) = delete;
  ~ValueBuffer() {
#if H5_VERSION_GE(1, 12, 0)
    if (count_ > 0) H5Treclaim(type_, *hdf5::space_of_shape({count_}), H5P_DEFAULT, bytes_.data());
#else
    if (count_ > 0) H5Dvlen_reclaim(type_, *hdf5::space_of_shape({count_}), H5P_DEFAULT, bytes_.data());
#endif
  }

  std::byte* at(Index index) { return bytes_.data() + index * size_; }
  void swap(Index a, Index b) {
    if (a != b) std::swap_ranges(at(a), at(a + 1), at(b));
  }

 private:
  hid_t type_;
  std::size_t size_;
  Index count_;
  std::vector<std::byte> bytes_;
};

bool has_references(hid_t type) { return H5Tdetect_class(type, H5T_REFERENCE) > 0; }

/// `piece` counts its positions among the selected indices.
void read_selected_piece(hid_t data_set, hid_t type, Hyperslab selected, const Hyperslab& piece, ValueBuffer& values) {
  for (std::size_t axis = 0; axis < piece.size(); ++axis) {
    selected[axis].first += piece[axis].first * selected[axis].step;
    selected[axis].count = piece[axis].count;
  }
  checked(H5Dread(data_set, type, *hdf5::space_of_shape(counts_of(piece)), *hdf5::space_selecting(data_set, selected),
                  H5P_DEFAULT, values.at(0)));
}

}  // namespace

bool can_copy_values(hid_t data_set, const Hyperslab& selected) {
  const Handle type(H5Tcopy(*Handle(H5Dget_type(data_set))));
  const auto try_piece = [&](const Hyperslab& piece) {
    ValueBuffer values(*type, product(counts_of(piece)));
    read_selected_piece(data_set, *type, selected, piece, values);
  };
  try {
    if (!has_all_sources(data_set)) return false;
    for_each_stored_piece(data_set, selected, hdf5::chunk_of(*Handle(H5Dget_create_plist(data_set))), try_piece);
    return true;
  } catch (const hdf5::Failure&) {
    return false;
  }
}

void ValueCopier::add_object(const hdf5::ObjectId& original, const std::string& path) { paths_[original] = path; }

hid_t ValueCopier::add_named_type(hid_t original) {
  Handle type(H5Tcopy(original));
  const Handle properties(H5Pcreate(H5P_DATATYPE_CREATE));
  H5Pset_obj_track_times(*properties, false);
  checked(H5Tcommit_anon(copy_, *type, *properties, H5P_DEFAULT));
  return *(named_types_[hdf5::id_of(original)] = std::move(type));
}

Handle ValueCopier::type_for(hid_t original) const {
  const auto named = H5Tcommitted(original) > 0 ? named_types_.find(hdf5::id_of(original)) : named_types_.end();
  if (named == named_types_.end()) return Handle(H5Tcopy(original));
  H5Iinc_ref(*named->second);
  return Handle(*named->second);
}

bool ValueCopier::translate_reference(hid_t type, std::byte* value, hid_t holder, const std::string& file) const {
  const std::span<std::byte> reference(value, H5Tget_size(type));
  if (std::ranges::count(reference, std::byte{}) == std::ssize(reference)) return true;
  hdf5::ObjectId target{.file = file};
  Handle region;
  if (H5Tequal(type, H5T_STD_REF_OBJ) > 0) {
    std::memcpy(&target.address, value, sizeof(target.address));
  } else if (H5Tequal(type, H5T_STD_REF_DSETREG) > 0) {
    target = hdf5::id_of(*Handle(H5Rdereference2(holder, H5P_DEFAULT, H5R_DATASET_REGION, value)));
    region = Handle(H5Rget_region(holder, H5R_DATASET_REGION, value));
  }
  std::ranges::fill(reference, std::byte{});
  const auto path = paths_.find(target);
  if (path == paths_.end()) return false;
  std::array<hobj_ref_t, 2> aligned{};  // large enough for either kind
  if (H5Rcreate(aligned.data(), copy_, path->second.c_str(), region.valid() ? H5R_DATASET_REGION : H5R_OBJECT,
                *region) < 0)
    return false;
  std::memcpy(value, aligned.data(), reference.size());
  return true;
}

bool ValueCopier::translate(hid_t type, std::byte* value, hid_t holder, const std::string& file) const {
  if (!has_references(type)) return true;
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_REFERENCE) return translate_reference(type, value, holder, file);
  bool is_whole = true;
  if (kind == H5T_COMPOUND) {
    for (int i = 0; i < H5Tget_nmembers(type); ++i)
      is_whole &= translate(*Handle(H5Tget_member_type(type, i)), value + H5Tget_member_offset(type, i), holder, file);
    return is_whole;
  }
  const Handle element(H5Tget_super(type));
  const std::size_t size = H5Tget_size(*element);
  hvl_t list{.len = H5Tget_size(type) / size, .p = value};
  if (kind == H5T_VLEN) std::memcpy(&list, value, sizeof(list));
  for (std::size_t i = 0; i < list.len; ++i)
    is_whole &= translate(*element, static_cast<std::byte*>(list.p) + i * size, holder, file);
  return is_whole;
}

void ValueCopier::copy_attribute(hid_t original, const std::string& name, hid_t copy) const {
  const Handle attribute(checked(H5Aopen(original, name.c_str(), H5P_DEFAULT)));
  const Handle stored_type(H5Aget_type(*attribute));
  const Handle type(H5Tcopy(*stored_type));
  Handle space(H5Aget_space(*attribute));
  const Index count = std::max<Index>(H5Sget_simple_extent_npoints(*space), 0);
  ValueBuffer values(*type, count);
  if (count > 0) checked(H5Aread(*attribute, *type, values.at(0)));

  if (has_references(*type)) {
    // A dimension scale forgets the data sets that were left out, and a data set that lost a scale has none.
    const bool lists_users = name == "REFERENCE_LIST";
    const std::string file = hdf5::id_of(original).file;
    Index kept = 0;
    for (Index i = 0; i < count; ++i) {
      const bool is_whole = translate(*type, values.at(i), original, file);
      if (!is_whole && name == "DIMENSION_LIST") return;
      if (is_whole || !lists_users) values.swap(kept++, i);
    }
    if (kept == 0 && count > 0) return;
    if (kept < count) space = hdf5::space_of_shape({kept});
  }
  const Handle properties(H5Aget_create_plist(*attribute));
  const Handle made(checked(H5Acreate2(copy, name.c_str(), *type_for(*stored_type), *space, *properties, H5P_DEFAULT)));
  if (count > 0) checked(H5Awrite(*made, *type, values.at(0)));
}

void ValueCopier::copy_values(hid_t original, const Hyperslab& selected, hid_t copy) const {
  const Handle type(H5Tcopy(*Handle(H5Dget_type(original))));
  const std::string file = hdf5::id_of(original).file;
  const auto copy_piece = [&](const Hyperslab& piece) {
    const Index count = product(counts_of(piece));
    const Handle memory = hdf5::space_of_shape(counts_of(piece));
    ValueBuffer values(*type, count);
    read_selected_piece(original, *type, selected, piece, values);
    if (has_references(*type)) {
      for (Index i = 0; i < count; ++i) translate(*type, values.at(i), original, file);
    }
    checked(H5Dwrite(copy, *type, *memory, *hdf5::space_selecting(copy, piece), H5P_DEFAULT, values.at(0)));
  };
  for_each_stored_piece(original, selected, hdf5::chunk_of(*Handle(H5Dget_create_plist(copy))), copy_piece);
}

}  // namespace whorl::io::detail
