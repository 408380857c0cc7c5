#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/conventions/cf.h>
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/external_storage.h>
#include <whorl/io/layouts/hdf5/listing.h>
#include <whorl/io/layouts/hdf5/virtual_mapping.h>
#include <whorl/io/layouts/hdf5/written_steps.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <bit>
#include <set>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;
using Kind = NumberType::Kind;

struct Link {
  std::string path;
  H5L_type_t type;
};

std::vector<Link> links_below(hid_t group, const std::string& file) {
  std::vector<Link> links;
  const auto note = [](hid_t, const char* path, const H5L_info_t* link, void* list) -> herr_t {
    auto& found = *static_cast<std::vector<Link>*>(list);
    CrashGuard::note_progress();
    found.push_back({.path = path, .type = link->type});
    return std::ssize(found) > limits::links_in_a_file ? 1 : 0;
  };
  const herr_t status = H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, note, &links);
  if (status < 0) fail<InputError>("{} is damaged: {}.", file, hdf5::last_error());
  require(status == 0, "{} has more than {} groups and data sets, which is the limit.", file, limits::links_in_a_file);
  return links;
}

/// Booleans are enumerations to HDF5.
Handle number_type_of(hid_t data_set) {
  Handle type(H5Dget_type(data_set));
  return H5Tget_class(*type) == H5T_ENUM ? Handle(H5Tget_super(*type)) : std::move(type);
}

Kind kind_of(hid_t type, std::size_t bytes) {
  const H5T_order_t order = H5Tget_order(type);
  const bool fills_its_bytes = H5Tget_precision(type) == 8 * bytes && (order == H5T_ORDER_LE || order == H5T_ORDER_BE);
  if (!fills_its_bytes || !std::has_single_bit(bytes) || bytes > 8) return Kind::foreign;
  if (H5Tget_class(type) == H5T_INTEGER)
    return H5Tget_sign(type) == H5T_SGN_NONE ? Kind::unsigned_integer : Kind::signed_integer;

  std::array<std::size_t, 5> fields{};
  H5Tget_fields(type, fields.data(), &fields[1], &fields[2], &fields[3], &fields[4]);
  const std::size_t exponent = std::array<std::size_t, 4>{0, 5, 8, 11}.at(std::countr_zero(bytes));
  const std::size_t mantissa = 8 * bytes - 1 - exponent;
  const bool is_ieee = bytes > 1 &&
                       fields == std::array<std::size_t, 5>{8 * bytes - 1, mantissa, exponent, 0, mantissa} &&
                       H5Tget_ebias(type) == (1U << (exponent - 1)) - 1;
  return is_ieee ? Kind::floating : Kind::foreign;
}

bool holds_numbers(hid_t data_set) {
  const H5T_class_t kind = H5Tget_class(*number_type_of(data_set));
  return kind == H5T_FLOAT || kind == H5T_INTEGER;
}

void describe_virtual(hid_t data_set, hid_t properties, Array& array) {
  const VirtualLayout layout = VirtualLayout::of(data_set, properties, array.nesting);
  array.shape = layout.shape;
  array.completeness = std::max(array.completeness, layout.completeness);
  std::set<std::string> sources;
  for (const Mapping& mapping : layout.mappings) {
    array.lacks_source |= mapping.is_missing();
    if (!mapping.is_missing() && mapping.source != ".") sources.insert(mapping.found);
  }
  array.sources.assign(sources.begin(), sources.end());
}

/// Says where a data set's values lie. Throws an InputError that gives only the cause if they cannot be found.
void locate_values(hid_t data_set, hid_t properties, Array& array) {
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (hdf5::is_growing(data_set)) array.completeness = Completeness::growing;
  if (layout == H5D_VIRTUAL) describe_virtual(data_set, properties, array);
  if (layout == H5D_CHUNKED && array.completeness == Completeness::growing && array.defect.empty() &&
      array.values() > 0)
    array.shape[0] = written_steps(data_set, properties);

  const std::string holder = hdf5::file_holding(data_set);
  if (holder != array.file && std::ranges::count(array.sources, holder) == 0) array.sources.push_back(holder);
  ExternalStorage external = ExternalStorage::of(data_set, properties);
  for (const Records& part : external.records) {
    if (std::ranges::count(array.sources, part.file) == 0) array.sources.push_back(part.file);
  }
  if (!external.defect.empty()) throw InputError(external.defect);
  if (array.type.kind == Kind::foreign) return;
  if (!external.records.empty()) {
    array.storage = Storage::c_order;
    array.records = std::move(external.records);
  } else if (layout == H5D_CONTIGUOUS && holder == array.file && H5Dget_storage_size(data_set) > 0) {
    array.storage = Storage::c_order;
    array.first_byte = static_cast<Index>(H5Dget_offset(data_set));
  }
}

/// Returns what a data set's unwritten cells read as, if its writer chose that.
Attribute own_fill_value(hid_t properties, const NumberType& type) {
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  Attribute fill{.numbers = {0}, .integers = {0}};
  if (H5Pfill_value_defined(properties, &status) < 0 || status != H5D_FILL_VALUE_USER_DEFINED ||
      H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, fill.numbers.data()) < 0)
    return {};
  H5Pget_fill_value(properties, type.kind == Kind::signed_integer ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64,
                    fill.integers.data());
  return fill;
}

/// Most objects have no attribute, and asking for each by name would take longer than opening them.
FindAttribute attributes_of(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  const herr_t status = H5Oget_info3(object, &info, H5O_INFO_NUM_ATTRS);
#else
  H5O_info_t info{};
  const herr_t status = H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS);
#endif
  if (status >= 0 && info.num_attrs == 0) return [](const std::string& /*name*/) { return Attribute(); };
  return std::bind_front(hdf5::attribute, object);
}

/// Returns the reference to the first dimension scale of each axis, or 0 for an axis that has none.
std::vector<hobj_ref_t> scale_references(hid_t data_set, std::size_t rank) {
  if (H5Aexists(data_set, "DIMENSION_LIST") <= 0) return {};
  const Handle attribute(H5Aopen(data_set, "DIMENSION_LIST", H5P_DEFAULT));
  if (hdf5::shape_of(*Handle(H5Aget_space(*attribute))) != std::vector{static_cast<Index>(rank)} ||
      H5Tget_class(*Handle(H5Aget_type(*attribute))) != H5T_VLEN)
    return {};  // another program's attribute of that name
  std::vector<hvl_t> lists(rank);
  if (H5Aread(*attribute, *Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), lists.data()) < 0)
    fail<InputError>("its dimension scales cannot be read: {}", hdf5::last_error());
  std::vector<hobj_ref_t> references;
  for (const hvl_t& list : lists) {
    references.push_back(list.len > 0 ? *static_cast<const hobj_ref_t*>(list.p) : 0);
    H5free_memory(list.p);
  }
  return references;
}

class Hdf5Lister {
 public:
  explicit Hdf5Lister(Listing& listing) : listing_(listing), root_(hdf5::open_file(listing.file)) {}

  void list() {
    is_netcdf_ = !attribute_at("/", "_NCProperties").is_empty() || !attribute_at("/", "_nc3_strict").is_empty();
    describe_group(*Handle(H5Gopen2(*root_, "/", H5P_DEFAULT)), "/");
    add_members(*root_, "");
    for (const Scaled& scaled : scaled_) name_dimensions(scaled);
    coordinates_.apply(listing_.arrays);
    apply_conventions(
        {listing_, [this](const std::string& path, const std::string& name) { return attribute_at(path, name); }});
  }

 private:
  /// An array whose dimension scales may not have been listed yet.
  struct Scaled {
    std::size_t index;
    std::string holder;
    std::vector<hobj_ref_t> references;
  };

  /// One attribute of a newer type hides all those of its group. Those of a group only ever help to recognise a file.
  Attribute attribute_of(const FindAttribute& find, const std::string& path, const std::string& name) const {
    try {
      return find(name);
    } catch (const InputError& cause) {
      if (std::string_view(cause.what()).find("newer HDF5") != std::string_view::npos) return {};
      fail<InputError>("Cannot read {} in {}, which may be damaged: {}.", path, listing_.file, cause.what());
    }
  }

  Attribute attribute_at(const std::string& path, const std::string& name) const {
    const Handle object(H5Oopen(*root_, path.c_str(), H5P_DEFAULT));
    return attribute_of(attributes_of(*object), path, name);
  }

  /// Groups in other files are entered from the first file only, so that a cycle of links ends.
  void add_members(hid_t group, const std::string& prefix) {
    for (const Link& link : links_below(group, listing_.file)) {
      if (link.path.starts_with("#refs#/")) continue;  // the insides of MATLAB's cells
      Array array{.file = listing_.file, .path = prefix + "/" + link.path, .soft_link = link.type == H5L_TYPE_SOFT};
      const Handle object(H5Oopen(group, link.path.c_str(), H5P_DEFAULT));
      if (!object.valid()) {
        const std::string cause = hdf5::last_error();
        array.defect = link.type == H5L_TYPE_HARD ? cause : "it is a link whose target is missing";
        array.lost = !array.soft_link;
        listing_.arrays.push_back(std::move(array));
      } else if (H5Iget_type(*object) == H5I_DATASET) {
        add_data_set(*object, std::move(array));
      } else if (H5Iget_type(*object) == H5I_GROUP) {
        describe_group(*object, array.path);
        if (link.type == H5L_TYPE_EXTERNAL && prefix.empty()) add_members(*object, array.path);
      }
    }
  }

  void describe_group(hid_t group, const std::string& path) {
    const FindAttribute own = attributes_of(group);
    const FindAttribute find = [&](const std::string& name) { return attribute_of(own, path, name); };
    coordinates_.add_references(path == "/" ? path : path + "/", find);
    add_time_attributes(path, find, listing_);
  }

  void add_data_set(hid_t data_set, Array array) {
    if (!holds_numbers(data_set)) {
      if (H5Aexists(data_set, "CLASS") > 0) add_scale(data_set, array.path, /*has_positions=*/false);
      return;
    }
    const Handle properties(H5Dget_create_plist(data_set));
    describe_storage(data_set, *properties, array);
    try {
      locate_values(data_set, *properties, array);
      if (!read_attributes(data_set, *properties, array)) return;
    } catch (const InputError& cause) {
      array.defect = cause.what();
      if (array.defect.ends_with('.')) array.defect.pop_back();
      if (array.shape.empty()) array.shape = hdf5::shape_of(*Handle(H5Dget_space(data_set)));
    }
    if (!array.shape.empty()) {
      listing_.arrays.push_back(std::move(array));
    } else if (H5Sget_simple_extent_type(*Handle(H5Dget_space(data_set))) == H5S_SCALAR) {
      listing_.scalars.push_back(std::move(array));
    }
  }

  void add_scale(hid_t data_set, const std::string& path, bool has_positions) {
    hobj_ref_t reference = 0;
    H5Rcreate(&reference, data_set, ".", H5R_OBJECT, -1);
    scales_.try_emplace({hdf5::file_holding(data_set), reference},
                        Dimension{.name = path.substr(path.rfind('/') + 1), .scale = has_positions ? path : ""});
  }

  /// Returns false for a data set that only stands for a NetCDF dimension.
  bool read_attributes(hid_t data_set, hid_t properties, Array& array) {
    const FindAttribute find = attributes_of(data_set);
    const std::size_t rank = array.shape.size();
    if (find("CLASS").text() == "DIMENSION_SCALE") {
      const bool has_positions = !find("NAME").text().starts_with("This is a netCDF dimension but not");
      add_scale(data_set, array.path, has_positions);
      if (!has_positions) return false;
      array.ancillary = true;
      if (rank == 1) array.dimensions = {{.name = array.name(), .scale = array.path}};
    }
    std::vector<hobj_ref_t> references = scale_references(data_set, rank);

    // An old NetCDF-4 file shows only by its dimension scales, and no real number is the default of floats.
    const bool has_default = is_netcdf_ || (!array.type.is_integer() && !references.empty());
    read_encoding(find, has_default ? DefaultFill::netcdf : DefaultFill::none, array);
    if (!is_netcdf_) add_telling_fill_value(own_fill_value(properties, array.type), array);
    read_meaning(find, array);
    coordinates_.add_references(array.path, find);
    add_time_attributes(array.path, find, listing_);

    if (!find("MATLAB_empty").is_empty()) array.shape.assign(rank, 0);  // it holds only its sizes
    array.ancillary |= find("MATLAB_class").text() == "char";
    array.series = find("whorl_series").text();
    array.axes = find("axes").text();
    std::vector<std::string> labels = find("DIMENSION_LABELS").texts;
    const bool has_letters = describes_itself(array);
    if (!has_letters) array.axes.assign(rank, '?');
    if (!labels.empty() || !references.empty()) array.dimensions.resize(rank);
    for (std::size_t axis = 0; axis < std::min(rank, labels.size()); ++axis) {
      if (!has_letters && letter_for(labels[axis]) != 0) array.axes[axis] = letter_for(labels[axis]);
      array.dimensions[axis].name = std::move(labels[axis]);
    }
    if (!references.empty())
      scaled_.push_back({listing_.arrays.size(), hdf5::file_holding(data_set), std::move(references)});
    return true;
  }

  void name_dimensions(const Scaled& scaled) {
    Array& array = listing_.arrays[scaled.index];
    for (std::size_t axis = 0; axis < scaled.references.size(); ++axis) {
      if (scaled.references[axis] == 0) continue;
      const auto [known, is_new] = scales_.try_emplace({scaled.holder, scaled.references[axis]});
      if (is_new) known->second.name = name_of_scale(array, scaled.references[axis]);
      Dimension& dimension = array.dimensions[axis];
      if (dimension.name.empty()) dimension.name = known->second.name;
      dimension.scale = known->second.scale;
    }
  }

  /// For a scale that is not listed, as behind an external link. HDF5 searches its whole file for the name.
  std::string name_of_scale(const Array& array, hobj_ref_t reference) const {
    const Handle user(H5Oopen(*root_, array.path.c_str(), H5P_DEFAULT));
    const std::string path = hdf5::text_from(
        [&](char* text, std::size_t size) { return H5Rget_name(*user, H5R_OBJECT, &reference, text, size); });
    return path.substr(path.rfind('/') + 1);
  }

  Listing& listing_;
  Handle root_;
  bool is_netcdf_ = false;
  CfCoordinates coordinates_;
  std::map<std::pair<std::string, hobj_ref_t>, Dimension> scales_;  // by their files and references
  std::vector<Scaled> scaled_;
};

}  // namespace

void describe_storage(hid_t data_set, hid_t properties, Array& array) {
  const Handle type = number_type_of(data_set);
  const std::size_t bytes = H5Tget_size(*type);
  array.type = {.kind = kind_of(*type, bytes),
                .bytes = static_cast<Index>(bytes),
                .big_endian = H5Tget_order(*type) == H5T_ORDER_BE};
  if (H5Pget_layout(properties) == H5D_VIRTUAL) return;  // its shape follows from its sources
  array.shape = hdf5::shape_of(*Handle(H5Dget_space(data_set)));

  std::vector<std::string> names;
  for (const hdf5::FilterUse& filter : hdf5::filters_of(properties)) names.push_back(filter.name);
  array.filters = fmt::to_string(fmt::join(names, ", "));
  array.chunk = names.empty() ? Indices() : hdf5::chunk_of(properties);
  auto chunk_bytes = static_cast<double>(bytes);
  for (const Index size : array.chunk) chunk_bytes *= static_cast<double>(size);
  if (chunk_bytes > static_cast<double>(limits::chunk_bytes))
    array.defect = "its compressed chunks are larger than 2 GiB, which is the limit";
  if (!array.chunk.empty() && (array.chunk.size() != array.shape.size() || chunk_bytes <= 0))
    array.defect = "its chunks do not fit its shape";
}

Array describe_data_set(const std::string& file, const std::string& path, int nesting) {
  const hdf5::Reading reading(file);
  Array array{.file = file, .path = path, .stamp = stamp_of(file), .nesting = nesting};
  const Handle data_set(H5Dopen2(*hdf5::open_file(file), path.c_str(), H5P_DEFAULT));
  require(data_set.valid() && holds_numbers(*data_set), "{} has no array of numbers at {}.", file, path);
  const Handle properties(H5Dget_create_plist(*data_set));
  describe_storage(*data_set, *properties, array);
  try {
    locate_values(*data_set, *properties, array);
  } catch (const InputError& cause) {
    if (nesting > 1) throw;
    array.defect = cause.what();
  }
  require(array.defect.empty(), "Cannot read {}: {}.", array.title(), array.defect);
  return array;
}

void list_hdf5(Listing& listing) {
  const hdf5::Reading reading(listing.file);
  Hdf5Lister(listing).list();
}

}  // namespace whorl::io::detail
