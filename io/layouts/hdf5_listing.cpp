#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/hdf5_listing.h>
#include <whorl/io/layouts/virtual_mapping.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <bit>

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

/// Groups in other files are entered from the first file only, so that a cycle of links ends.
void add_arrays(hid_t group, const std::string& prefix, Listing& listing) {
  for (const Link& link : links_below(group, listing.file)) {
    if (link.path.starts_with("#refs#/")) continue;  // the insides of MATLAB's cells
    Array array{.file = listing.file, .path = prefix + "/" + link.path, .soft_link = link.type == H5L_TYPE_SOFT};
    const Handle object(H5Oopen(group, link.path.c_str(), H5P_DEFAULT));
    if (!object.valid()) {
      const std::string cause = hdf5::last_error();
      array.defect = link.type == H5L_TYPE_HARD ? cause : "it is a link whose target is missing";
      array.lost = !array.soft_link;
      listing.arrays.push_back(std::move(array));
    } else if (H5Iget_type(*object) == H5I_DATASET) {
      if (describe_data_set(*object, array)) listing.arrays.push_back(std::move(array));
    } else if (H5Iget_type(*object) == H5I_GROUP && link.type == H5L_TYPE_EXTERNAL && prefix.empty()) {
      add_arrays(*object, array.path, listing);
    }
  }
}

}  // namespace

void describe_storage(hid_t data_set, hid_t properties, Array& array) {
  const Handle type = number_type_of(data_set);
  const std::size_t bytes = H5Tget_size(*type);
  array.type = {.kind = kind_of(*type, bytes),
                .bytes = static_cast<Index>(bytes),
                .big_endian = H5Tget_order(*type) == H5T_ORDER_BE};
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

bool describe_data_set(hid_t data_set, Array& array) {
  const H5T_class_t kind = H5Tget_class(*number_type_of(data_set));
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) return false;
  const Handle properties(H5Dget_create_plist(data_set));
  describe_storage(data_set, *properties, array);
  if (array.shape.empty()) return false;
  read_attributes(data_set, *properties, array);

  for (const Mapping& mapping : mappings_of(data_set, *properties)) {
    array.lacks_source |= mapping.is_missing();
    if (!mapping.found.empty() && mapping.source != ".") array.sources.push_back(mapping.found);
    if (mapping.is_pattern) std::ranges::move(files_of_pattern(data_set, mapping), std::back_inserter(array.sources));
  }
  std::ranges::move(external_files(data_set, *properties), std::back_inserter(array.sources));
  const std::string holder = hdf5::file_holding(data_set);
  if (holder != array.file) array.sources.push_back(holder);
  std::ranges::sort(array.sources);
  array.sources.erase(std::ranges::unique(array.sources).begin(), array.sources.end());

  const bool is_one_run = H5Pget_layout(*properties) == H5D_CONTIGUOUS && H5Pget_external_count(*properties) == 0 &&
                          H5Dget_storage_size(data_set) > 0;
  if (is_one_run && array.type.kind != Kind::foreign && holder == array.file) {
    array.storage = Storage::c_order;
    array.first_byte = static_cast<Index>(H5Dget_offset(data_set));
  }
  return true;
}

std::map<std::string, double> read_scalars(const std::string& file) {
  const auto lock = hdf5::lock();
  const Handle root = hdf5::open_file(file);
  std::map<std::string, double> scalars;
  for (const Link& link : links_below(*root, file)) {
    const Handle object(H5Oopen(*root, link.path.c_str(), H5P_DEFAULT));
    if (!object.valid() || H5Iget_type(*object) != H5I_DATASET) continue;
    double number = 0;
    if (H5Sget_simple_extent_type(*Handle(H5Dget_space(*object))) == H5S_SCALAR &&
        H5Dread(*object, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number) >= 0)
      scalars["/" + link.path] = number;
  }
  return scalars;
}

void list_hdf5(Listing& listing) {
  const auto lock = hdf5::lock();
  const Handle file = hdf5::open_file(listing.file);
  add_arrays(*file, "", listing);
  apply_conventions(*file, listing);
}

}  // namespace whorl::io::detail
