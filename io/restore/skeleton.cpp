#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/external_storage.h>
#include <whorl/io/restore/inventory.h>
#include <whorl/io/restore/plain_skeleton.h>
#include <whorl/io/restore/skeleton.h>
#include <whorl/io/restore/value_copier.h>
#include <whorl/io/select/coordinates.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

using hdf5::checked;
using hdf5::Handle;
using Item = InventoryItem;

/// Equal contents make equal skeletons only if HDF5 records no times.
void copy_attribute_order(hid_t from, hid_t to) {
  unsigned flags = 0;
  H5Pget_attr_creation_order(from, &flags);
  H5Pset_attr_creation_order(to, flags);
  H5Pset_obj_track_times(to, false);
}

/// Returns creation properties for a group or a file. A group's own also hold addresses, and cannot be used again.
Handle properties_like_group(hid_t group, hid_t property_class) {
  const Handle original(H5Gget_create_plist(group));
  Handle properties(H5Pcreate(property_class));
  unsigned flags = 0;
  H5Pget_link_creation_order(*original, &flags);
  H5Pset_link_creation_order(*properties, flags);
  copy_attribute_order(*original, *properties);
  return properties;
}

/// Whether the data set's values lie in other data sets or files. Its copy holds them itself.
bool is_indirect(hid_t properties) {
  return H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0;
}

Handle plain_properties(hid_t original, hid_t type) {
  Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  H5D_fill_value_t fill = H5D_FILL_VALUE_UNDEFINED;
  const H5T_class_t kind = H5Tget_class(type);
  std::vector<std::byte> value(H5Tget_size(type));
  if ((kind == H5T_FLOAT || kind == H5T_INTEGER) && H5Pfill_value_defined(original, &fill) >= 0 &&
      fill == H5D_FILL_VALUE_USER_DEFINED && H5Pget_fill_value(original, type, value.data()) >= 0)
    H5Pset_fill_value(*properties, type, value.data());
  return properties;
}

/// A lossy filter would break the bound. szip and plugins become optional, so that a chunk which they refuse
/// is stored as it is.
void keep_lossless_filters(hid_t properties) {
  for (const hdf5::FilterUse& filter : hdf5::filters_of(properties)) {
    if (!hdf5::is_lossless_and_available(filter.id)) {
      H5Premove_filter(properties, filter.id);
    } else if (filter.id >= H5Z_FILTER_RESERVED || filter.id == H5Z_FILTER_SZIP) {
      std::array<unsigned, 64> settings{};
      std::size_t count = settings.size();
      unsigned flags = 0;
      H5Pget_filter_by_id2(properties, filter.id, &flags, &count, settings.data(), 0, nullptr, nullptr);
      H5Pmodify_filter(properties, filter.id, flags | H5Z_FLAG_OPTIONAL, std::min(count, settings.size()),
                       settings.data());
    }
  }
}

/// Returns the copy's space, and fits the chunks in `properties` to it. An unlimited axis stays so.
Handle space_for(hid_t data_set, const Hyperslab& selected, hid_t properties) {
  Handle space(H5Dget_space(data_set));
  if (selected.empty()) return space;
  const int rank = static_cast<int>(selected.size());
  std::vector<hsize_t> sizes(rank);
  std::vector<hsize_t> largest(rank);
  H5Sget_simple_extent_dims(*space, sizes.data(), largest.data());
  const Indices stored_chunk = hdf5::chunk_of(properties);
  std::vector<hsize_t> chunk(stored_chunk.begin(), stored_chunk.end());
  for (int axis = 0; axis < rank; ++axis) {
    const auto count = static_cast<hsize_t>(selected[axis].count);
    if (chunk.empty() || (largest[axis] != H5S_UNLIMITED && count != sizes[axis])) largest[axis] = count;
    if (!chunk.empty() && count > 0) chunk[axis] = std::min(chunk[axis], largest[axis]);
    sizes[axis] = count;
  }
  if (!chunk.empty()) H5Pset_chunk(properties, rank, chunk.data());
  return Handle(H5Screate_simple(rank, sizes.data(), largest.data()));
}

void set_text(hid_t object, const char* name, const std::string& text) {
  if (H5Aexists(object, name) > 0) checked(H5Adelete(object, name));
  const Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, text.size() + 1);
  const Handle attribute(checked(H5Acreate2(object, name, *type, *hdf5::space_of_shape({}), H5P_DEFAULT, H5P_DEFAULT)));
  checked(H5Awrite(*attribute, *type, text.c_str()));
}

/// Builds the skeleton of an HDF5 file in memory.
class SkeletonBuilder {
 public:
  SkeletonBuilder(hid_t original, const Source& source, H5F_libver_t format)
      : original_(original), source_(source), copy_(create_in_memory(original, format)), values_(*copy_) {}

  /// Every object is made before any value is copied, because a value may refer to an object.
  std::string build(const std::vector<Item>& items) {
    for_each(items, [&](const Item& item) {
      if (item.kind == Item::Kind::named_type) named_types_[item.path] = values_.add_named_type(*open_original(item));
    });
    for_each(items, [&](const Item& item) { create(item); });
    for (const Source::Part& part : source_.parts) {
      if (part.field->array.storage == Storage::flexi) create_computed(*part.field);
    }
    if (source_.parts.front().field->array.storage == Storage::flexi)
      write_computed_coordinates(*source_.parts.front().block);
    for_each(items, [&](const Item& item) { fill(item); });
    for (const Source::Part& part : source_.parts) {
      if (const std::string shortfall = source_.shortfall_of(*part.field); !shortfall.empty())
        set_text(*Handle(H5Oopen(*copy_, part.field->array.path.c_str(), H5P_DEFAULT)), "whorl_holds", shortfall);
    }
    checked(H5Fflush(*copy_, H5F_SCOPE_GLOBAL));
    // In HDF5 1.10, H5Fget_file_image spoils the superblock's checksum, so the bytes come from the driver's own memory.
    void* memory = nullptr;
    checked(H5Fget_vfd_handle(*copy_, H5P_DEFAULT, &memory));
    return {*static_cast<const char**>(memory),
            static_cast<std::size_t>(checked(H5Fget_file_image(*copy_, nullptr, 0)))};
  }

 private:
  static Handle create_in_memory(hid_t original, H5F_libver_t format) {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_core(*access, std::size_t{1} << 16U, false);
    H5Pset_libver_bounds(*access, format, H5F_LIBVER_LATEST);
    H5Pset_alignment(*access, 256, 8);  // `pack_bytes` finds only numbers that are aligned
    const Handle properties = properties_like_group(*Handle(H5Gopen2(original, "/", H5P_DEFAULT)), H5P_FILE_CREATE);
    // HDF5 first tries to read a file of this name, and no file lies below /dev/null.
    return Handle(checked(H5Fcreate("/dev/null/skeleton", H5F_ACC_TRUNC, *properties, *access)));
  }

  static void for_each(const std::vector<Item>& items, const std::function<void(const Item&)>& work) {
    for (const Item& item : items) {
      try {
        work(item);
      } catch (const hdf5::Failure& cause) {
        throw hdf5::Failure(fmt::format("{}: {}", item.path, cause.what()));
      }
    }
  }

  Handle open_original(const Item& item) const {
    Handle object = open_with_storage(original_, item.path);
    checked(*object);
    return object;
  }

  void create(const Item& item) {
    const char* path = item.path.c_str();
    const Handle link(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_char_encoding(*link, item.name_encoding);
    const bool is_lost =
        item.fate == Item::Fate::left_out || (item.kind == Item::Kind::hard_link && !values_.has_object(item.id));
    if (item.kind == Item::Kind::external_link || (is_lost && !item.target_file.empty())) {
      checked(H5Lcreate_external(item.target_file.c_str(), item.target.c_str(), *copy_, path, *link, H5P_DEFAULT));
    } else if (is_lost) {
      return;
    } else if (item.kind == Item::Kind::soft_link) {
      checked(H5Lcreate_soft(item.target.c_str(), *copy_, path, *link, H5P_DEFAULT));
    } else if (item.kind == Item::Kind::hard_link) {
      checked(H5Lcreate_hard(*copy_, values_.path_of(item.id).c_str(), *copy_, path, *link, H5P_DEFAULT));
    } else {
      create_object(item, *link);
      values_.add_object(item.id, item.path);
    }
  }

  void create_object(const Item& item, hid_t link) const {
    const char* path = item.path.c_str();
    if (item.kind == Item::Kind::named_type) {
      checked(H5Olink(named_types_.at(item.path), *copy_, path, link, H5P_DEFAULT));
    } else if (item.fate == Item::Fate::carried_raw) {
      const Handle options(H5Pcreate(H5P_OBJECT_COPY));
      H5Pset_copy_object(*options, H5O_COPY_WITHOUT_ATTR_FLAG);
      checked(H5Ocopy(*open_original(item), ".", *copy_, path, *options, link));
    } else if (item.kind == Item::Kind::data_set) {
      create_data_set(item, link);
    } else if (item.path != "/") {
      const Handle properties = properties_like_group(*open_original(item), H5P_GROUP_CREATE);
      const Handle group(checked(H5Gcreate2(*copy_, path, link, *properties, H5P_DEFAULT)));
    }
  }

  void create_data_set(const Item& item, hid_t link) const {
    const Handle original = open_original(item);
    const Handle type = values_.type_for(*Handle(H5Dget_type(*original)));
    const Handle stored(checked(H5Dget_create_plist(*original)));
    const Handle properties = is_indirect(*stored) ? plain_properties(*stored, *type) : Handle(H5Pcopy(*stored));
    copy_attribute_order(*stored, *properties);
    keep_lossless_filters(*properties);
    const Handle space = space_for(*original, item.selected, *properties);
    H5Pset_alloc_time(*properties, H5D_ALLOC_TIME_DEFAULT);  // a field must take no room yet
    const auto try_to_create = [&] {
      return H5Dcreate2(*copy_, item.path.c_str(), *type, *space, link, *properties, H5P_DEFAULT);
    };
    if (Handle(try_to_create()).valid()) return;
    H5Premove_filter(*properties, H5Z_FILTER_ALL);  // szip refuses chunks that a slice has made very small
    const Handle unfiltered(checked(try_to_create()));
  }

  /// Makes a data set for a field that the original does not store as an array.
  void create_computed(const Field& field) const {
    const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(*properties, false);
    const Handle data_set(
        checked(H5Dcreate2(*copy_, field.array.path.c_str(), H5T_IEEE_F64LE,
                           *hdf5::space_of_shape(counts_of(field.selected())), H5P_DEFAULT, *properties, H5P_DEFAULT)));
    set_text(*data_set, "axes", field.array.axes);
  }

  void write_computed_coordinates(const Block& block) const {
    const Coordinates lines = read_coordinates(block, {});
    const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(*properties, false);
    for (int axis = 0; axis < 3; ++axis) {
      if (lines[axis].empty() || block.coordinates[axis].front()->storage != Storage::flexi) continue;
      const Handle data_set(
          checked(H5Dcreate2(*copy_, block.coordinates[axis].front()->path.c_str(), H5T_IEEE_F64LE,
                             *hdf5::space_of_shape({std::ssize(lines[axis])}), H5P_DEFAULT, *properties, H5P_DEFAULT)));
      checked(H5Dwrite(*data_set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, lines[axis].data()));
    }
  }

  void fill(const Item& item) const {
    const bool is_object =
        item.kind == Item::Kind::group || item.kind == Item::Kind::data_set || item.kind == Item::Kind::named_type;
    if (!is_object || item.fate == Item::Fate::left_out) return;
    const Handle original = open_original(item);
    const Handle copy(checked(H5Oopen(*copy_, item.path.c_str(), H5P_DEFAULT)));
    if (const hdf5::AttributeNames attributes = hdf5::attribute_names(*original); attributes.is_complete) {
      for (const std::string& name : attributes.names) values_.copy_attribute(*original, name, *copy);
    }
    const std::string comment =
        hdf5::text_from([&](char* text, std::size_t size) { return H5Oget_comment(*original, text, size); });
    if (!comment.empty()) checked(H5Oset_comment(*copy, comment.c_str()));
    if (item.fate == Item::Fate::carried && item.bytes > 0) values_.copy_values(*original, item.selected, *copy);

    // The sizes in the inventory leave out attributes and the contents of strings and lists.
    hsize_t bytes = 0;
    H5Fget_filesize(*copy_, &bytes);
    require(static_cast<double>(bytes) <= carried_limits::archive,
            "{} holds more than {:.0f} MiB of attributes, strings and small variables, which is the limit.",
            source_.file, carried_limits::archive / carried_limits::mib);
  }

  hid_t original_;
  const Source& source_;
  Handle copy_;
  ValueCopier values_;
  std::map<std::string, hid_t> named_types_;
};

/// Keeps to HDF5's oldest format if the original does, since old programs read no other.
std::string hdf5_image(hid_t file, const Source& source, const Inventory& inventory) {
  H5F_info2_t info{};
  if (H5Fget_info2(file, &info) >= 0 && info.super.version < 2) {
    try {
      return SkeletonBuilder(file, source, H5F_LIBVER_EARLIEST).build(inventory.items);
    } catch (const hdf5::Failure&) {  // NOLINT(bugprone-empty-catch): a large attribute needs the later format
    }
  }
  return SkeletonBuilder(file, source, H5F_LIBVER_V18).build(inventory.items);
}

}  // namespace

Skeleton skeleton_of(const Source& source) {
  if (source.is_plain()) return {.bytes = PlainSkeleton::bytes_for(source.restored(*source.parts.front().field))};
  const hdf5::Reading reading(source.file);
  const SourceAsHdf5 opened = SourceAsHdf5::open(source);
  const Handle& file = opened.file;
  hsize_t user_block = 0;
  H5Pget_userblock(*Handle(H5Fget_create_plist(*file)), &user_block);
  try {
    const Inventory inventory = take_inventory(opened, source);
    // HDF5 counts addresses from wherever it finds the superblock, so a user block can simply go before it.
    return {.bytes = (user_block > 0 ? InputFile(source.file).read(0, user_block) : "") +
                     hdf5_image(*file, source, inventory),
            .remarks = inventory.remarks};
  } catch (const hdf5::Failure& cause) {
    fail<InputError>("Cannot copy what {} holds beside its fields, at {}. The file may be damaged.", source.file,
                     cause.what());
  }
}

}  // namespace whorl::io::detail
