// NetCDF-4 is HDF5 that records the order of creation, and has a dimension scale for each dimension.
#include <hdf5_hl.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/formats/data_model.h>
#include <whorl/io/restore/netcdf_image.h>
#include <whorl/io/storage/array_reader.h>

#include <cstring>
#include <set>

namespace whorl::io::detail {
namespace {

constexpr unsigned in_order_of_creation = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

hdf5::Handle ordered_properties(hid_t property_class) {
  hdf5::Handle properties(H5Pcreate(property_class));
  if (property_class != H5P_DATASET_CREATE) H5Pset_link_creation_order(*properties, in_order_of_creation);
  H5Pset_attr_creation_order(*properties, in_order_of_creation);
  return properties;
}

hdf5::Handle text_type(std::size_t bytes) {
  hdf5::Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, bytes);
  if (bytes == H5T_VARIABLE) H5Tset_cset(*type, H5T_CSET_UTF8);
  return type;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

/// NetCDF has no float16.
hdf5::Handle netcdf_type_of(NumberType type) {
  if (!type.is_integer()) type.bytes = std::max<Index>(type.bytes, 4);
  return hdf5_type_of(type);
}

void write_attribute(hid_t object, const std::string& name, const Attribute& attribute) {
  const auto write = [&](const hdf5::Handle& type, const hdf5::Handle& space, hid_t in_memory, const void* values) {
    const hdf5::Handle made(hdf5::checked(H5Acreate2(object, name.c_str(), *type, *space, H5P_DEFAULT, H5P_DEFAULT)));
    if (values != nullptr) hdf5::checked(H5Awrite(*made, in_memory == H5I_INVALID_HID ? *type : in_memory, values));
  };
  const auto list_of = [](std::size_t count) {
    return count > 0 ? hdf5::space_of_shape({static_cast<Index>(count)}) : hdf5::Handle(H5Screate(H5S_NULL));
  };
  if (name.empty() || H5Aexists(object, name.c_str()) > 0) return;
  if (const std::string text = attribute.text(); attribute.texts.size() == 1) {
    write(text_type(std::max<std::size_t>(text.size(), 1)), text.empty() ? list_of(0) : hdf5::space_of_shape({}),
          H5I_INVALID_HID, text.empty() ? nullptr : text.data());
  } else if (!attribute.texts.empty()) {
    write(text_type(H5T_VARIABLE), list_of(attribute.texts.size()), H5I_INVALID_HID,
          static_cast<const void*>(pointers_to(attribute.texts).data()));
  } else if (attribute.integers.empty()) {
    write(netcdf_type_of(attribute.type), list_of(attribute.numbers.size()), H5T_NATIVE_DOUBLE,
          attribute.numbers.data());
  } else {
    const bool is_signed =
        attribute.type.kind != NumberType::Kind::unsigned_integer && attribute.numbers.front() < 0x1p63;
    write(netcdf_type_of(attribute.type), list_of(attribute.integers.size()),
          is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, attribute.integers.data());
  }
}

class ImageBuilder {
 public:
  ImageBuilder(DataModel model, const Source& source) : model_(std::move(model)), source_(source) {
    for (const Source::Part& part : source.parts) {
      fields_.insert(part.field->array.path);
      field_bytes_ += static_cast<double>(product(counts_of(part.field->selected())) * part.field->array.type.bytes);
    }
    const hdf5::Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_core(*access, std::size_t{1} << 16U, false);
    H5Pset_libver_bounds(*access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    // HDF5 first tries to read a file of this name, and no file lies below /dev/null.
    image_.file = hdf5::Handle(
        hdf5::checked(H5Fcreate("/dev/null/image", H5F_ACC_TRUNC, *ordered_properties(H5P_FILE_CREATE), *access)));
  }

  SourceAsHdf5 build() && {
    model_.groups["/"].emplace_back("_NCProperties", Attribute{.texts = {"version=2,whorl=1"}});
    for (const auto& [path, attributes] : model_.groups) {
      const hdf5::Handle group(hdf5::checked(path == "/"
                                                 ? H5Gopen2(*image_.file, "/", H5P_DEFAULT)
                                                 : H5Gcreate2(*image_.file, path.c_str(), H5P_DEFAULT,
                                                              *ordered_properties(H5P_GROUP_CREATE), H5P_DEFAULT)));
      for (const auto& [name, attribute] : attributes) write_attribute(*group, name, attribute);
    }
    std::vector<const Variable*> added;
    for (const Variable& variable : model_.variables) {
      if (add(variable)) added.push_back(&variable);
    }
    for (const Variable* variable : added) attach_dimensions(variable->array);
    return std::move(image_);
  }

 private:
  bool leave_out(const Array& array, Remark::Kind reason, double bytes) {
    image_.remarks.push_back({.kind = reason, .file = source_.file, .path = array.path, .bytes = bytes});
    return false;
  }

  bool add(const Variable& variable) {
    const Array& array = variable.array;
    const bool is_field = fields_.contains(array.path);
    const double bytes = array.values() * (variable.read_texts ? 32 : static_cast<double>(array.type.bytes));
    if (variable.kind == Variable::Kind::other || !array.defect.empty())
      return leave_out(array, Remark::Kind::unreadable, 0);
    // The inventory applies the limits again, to what a slice leaves.
    const bool is_small =
        carried_limits::allow(bytes, field_bytes_) || (array.is_list() && bytes <= carried_limits::array);
    if (!is_field && (!is_small || carried_ + bytes > carried_limits::archive))
      return leave_out(array, Remark::Kind::too_large, bytes);

    hdf5::Handle type = variable.read_texts ? text_type(H5T_VARIABLE) : netcdf_type_of(array.type);
    if (variable.kind == Variable::Kind::characters) type = text_type(1);
    const hdf5::Handle data_set = create(array.path, *type, array.shape, array.dimensions);
    try {
      if (!is_field && array.values() > 0) write_values(variable, *data_set, *type);
    } catch (const InputError&) {
      H5Ldelete(*image_.file, array.path.c_str(), H5P_DEFAULT);
      return leave_out(array, Remark::Kind::unreadable, 0);
    }
    carried_ += is_field ? 0 : bytes;
    for (auto [name, attribute] : variable.attributes) {
      if (name == "_FillValue" && !attribute.numbers.empty()) attribute.type = array.type;
      write_attribute(*data_set, name, attribute);
    }
    // Where the storage's own fill value marks missing data, only this attribute can say so in NetCDF.
    Array marked = array;
    add_telling_fill_value(variable.storage_fill, marked);
    if (!marked.fill_values.empty()) {
      Attribute fill = variable.storage_fill;
      fill.type = array.type;
      write_attribute(*data_set, "_FillValue", fill);
    }
    if (array.dimensions.size() == 1 && array.dimensions[0].name == array.name())
      add_scale(*data_set, array.path, array.shape[0], array.name());
    return true;
  }

  hdf5::Handle create(const std::string& path, hid_t type, const Indices& shape,
                      const std::vector<Dimension>& dimensions) const {
    const hdf5::Handle properties = ordered_properties(H5P_DATASET_CREATE);
    hdf5::Handle space = hdf5::space_of_shape(shape);
    if (!dimensions.empty() && !model_.unlimited.empty() && dimensions[0].name == model_.unlimited) {
      const std::vector<hsize_t> sizes(shape.begin(), shape.end());
      std::vector<hsize_t> largest = sizes;
      largest[0] = H5S_UNLIMITED;
      // A chunk is one record, or a part of a large one.
      std::vector<hsize_t> chunk(shape.size(), shape.size() > 1 ? 1 : 512);
      Index room = Index{1} << 20;
      for (std::size_t axis = shape.size(); axis-- > 1; room /= shape[axis])
        chunk[axis] = std::clamp<Index>(room, 1, shape[axis]);
      H5Pset_chunk(*properties, static_cast<int>(chunk.size()), chunk.data());
      space = hdf5::Handle(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), largest.data()));
    }
    return hdf5::Handle(
        hdf5::checked(H5Dcreate2(*image_.file, path.c_str(), type, *space, H5P_DEFAULT, *properties, H5P_DEFAULT)));
  }

  void write_values(const Variable& variable, hid_t data_set, hid_t type) {
    const auto write = [&](hid_t in_memory, const void* values) {
      hdf5::checked(H5Dwrite(data_set, in_memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    };
    if (variable.read_texts) {
      write(type, static_cast<const void*>(pointers_to(variable.read_texts()).data()));
      return;
    }
    Array array = variable.array;
    array.stamp = source_.parts.front().field->array.stamp;
    std::vector<StoredValue> values(product(array.shape));
    reader_.read_stored(array, whole(array.shape), values.data());
    std::vector<std::byte> bytes(values.size() * array.type.bytes);
    for (std::size_t i = 0; i < values.size(); ++i)
      std::memcpy(&bytes[i * array.type.bytes], &values[i], array.type.bytes);
    write(variable.kind == Variable::Kind::characters ? type : *hdf5_type_of(array.type), bytes.data());
  }

  void add_scale(hid_t data_set, const std::string& path, Index length, const std::string& name) {
    hdf5::checked(H5DSset_scale(data_set, name.c_str()));
    write_attribute(data_set, "_Netcdf4Dimid",
                    {.type = NumberType::from_numpy("i4"), .numbers = {static_cast<double>(lengths_.size())}});
    lengths_[path] = length;
  }

  /// Returns the path of a dimension's scale. A dimension without a coordinate gets one that holds no values.
  std::string scale_for(const Array& array, std::size_t axis) {
    const Index length = array.shape[axis];
    std::string name = array.dimensions.empty() ? "" : array.dimensions[axis].name;
    if (name.empty() || name.find('/') != std::string::npos) name = fmt::format("dim_{}", axis);
    for (std::string group = array.path; !group.empty();) {
      group.resize(group.rfind('/'));
      if (const auto found = lengths_.find(fmt::format("{}/{}", group, name));
          found != lengths_.end() && found->second == length)
        return found->first;
    }
    std::string path = array.group() + "/" + name;
    while (H5Lexists(*image_.file, path.c_str(), H5P_DEFAULT) > 0) {
      if (lengths_.contains(path) && lengths_[path] == length) return path;
      path += '_';
    }
    add_scale(*create(path, H5T_IEEE_F32BE, {length}, {{.name = name}}), path, length,
              fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", length));
    return path;
  }

  void attach_dimensions(const Array& array) {
    if (lengths_.contains(array.path)) return;
    const hdf5::Handle data_set(H5Dopen2(*image_.file, array.path.c_str(), H5P_DEFAULT));
    for (unsigned axis = 0; axis < array.shape.size(); ++axis)
      hdf5::checked(H5DSattach_scale(
          *data_set, *hdf5::Handle(H5Dopen2(*image_.file, scale_for(array, axis).c_str(), H5P_DEFAULT)), axis));
  }

  DataModel model_;
  const Source& source_;
  std::set<std::string> fields_;
  double field_bytes_ = 0;
  double carried_ = 0;
  std::map<std::string, Index> lengths_;  // of the dimension scales, by their paths
  ArrayReader reader_{/*masks=*/true, /*cache_bytes=*/0};
  SourceAsHdf5 image_;
};

}  // namespace

SourceAsHdf5 SourceAsHdf5::open(const Source& source) {
  const Format* format = format_with(source.format());
  if (format->read_model == nullptr) return {.file = hdf5::open_file(source.file)};
  try {
    return ImageBuilder(format->read_model(source.file), source).build();
  } catch (const hdf5::Failure& cause) {
    fail<InputError>("Cannot describe {} as NetCDF-4, in which it would be restored: {}.", source.file, cause.what());
  }
}

hdf5::Handle hdf5_type_of(const NumberType& type) {
  if (type.is_integer()) {
    hdf5::Handle integer(H5Tcopy(type.kind == NumberType::Kind::signed_integer ? H5T_STD_I64LE : H5T_STD_U64LE));
    H5Tset_size(*integer, type.bytes);
    return integer;
  }
  hdf5::Handle real(H5Tcopy(type.bytes == 8 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE));
  if (type.bytes == 2) {
    H5Tset_fields(*real, 15, 10, 5, 0, 10);
    H5Tset_size(*real, 2);
    H5Tset_ebias(*real, 15);
  }
  return real;
}

}  // namespace whorl::io::detail
