#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/catalog.h>
#include <whorl/io/hdf5_access.h>
#include <whorl/io/paths.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

struct Link {
  std::string path;
  H5L_type_t type;
};

std::vector<Link> links_below(hid_t group, const std::string& file) {
  std::vector<Link> links;
  const auto note = [](hid_t, const char* path, const H5L_info_t* link, void* list) -> herr_t {
    static_cast<std::vector<Link>*>(list)->push_back({.path = path, .type = link->type});
    return 0;
  };
  if (H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, note, &links) < 0) {
    fail<InputError>("{} is damaged: {}.", file, hdf5::last_error());
  }
  return links;
}

std::string file_holding(hid_t object) {
  std::string name(std::max<ssize_t>(H5Fget_name(object, nullptr, 0), 0), '\0');
  H5Fget_name(object, name.data(), name.size() + 1);
  return name;
}

/// HDF5 reads the part of a virtual data set whose source file is missing as fill values, and reports nothing.
std::string missing_source(hid_t data_set, hid_t properties) {
  std::size_t count = 0;
  if (H5Pget_layout(properties) != H5D_VIRTUAL || H5Pget_virtual_count(properties, &count) < 0) return {};
  if (std::getenv("HDF5_VDS_PREFIX") != nullptr) return {};
  const fs::path folder = fs::path(file_holding(data_set)).parent_path();
  for (std::size_t i = 0; i < count; ++i) {
    std::string source(std::max<ssize_t>(H5Pget_virtual_filename(properties, i, nullptr, 0), 0), '\0');
    H5Pget_virtual_filename(properties, i, source.data(), source.size() + 1);
    if (source == "." || source.find('%') != std::string::npos) continue;  // this file, or a numbered series
    const fs::path relative = fs::path(source).is_absolute() ? fs::path(source).filename() : fs::path(source);
    std::error_code ignored;
    if (!fs::exists(source, ignored) && !fs::exists(folder / relative, ignored) && !fs::exists(relative, ignored)) {
      return fmt::format("it is a virtual data set, and its source {} is missing", source);
    }
  }
  return {};
}

void add_if_numeric(hid_t data_set, Array array, std::vector<Array>& arrays) {
  const Handle type(H5Dget_type(data_set));
  const H5T_class_t kind = H5Tget_class(*type);
  const Handle space(H5Dget_space(data_set));
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(*space, sizes.data(), nullptr);
  if ((kind != H5T_FLOAT && kind != H5T_INTEGER) || rank <= 0) return;

  const Handle properties(H5Dget_create_plist(data_set));
  array.shape.assign(sizes.begin(), sizes.begin() + rank);
  array.axes = hdf5::text_attribute(data_set, "axes").value_or("");
  array.defect = missing_source(data_set, *properties);
  array.wider_than_float = H5Tget_size(*type) > (kind == H5T_FLOAT ? 4U : 2U);
  array.compressed = H5Pget_nfilters(*properties) > 0;
  // So that no count of samples, cells or bytes can overflow later.
  double values = 1;
  for (int axis = 0; axis < rank; ++axis) values *= static_cast<double>(std::max<hsize_t>(sizes.at(axis), 1));
  if (values > 0x1p50) array.defect = "its shape is impossibly large";
  arrays.push_back(std::move(array));
}

/// Groups in other files are entered from the first file only, so that a cycle of links ends.
void add_arrays(hid_t group, const std::string& file, const std::string& prefix, std::vector<Array>& arrays) {
  for (const Link& link : links_below(group, file)) {
    Array array{.file = file, .path = prefix + "/" + link.path, .soft_link = link.type == H5L_TYPE_SOFT};
    const Handle object(H5Oopen(group, link.path.c_str(), H5P_DEFAULT));
    if (!object.valid()) {
      const std::string cause = hdf5::last_error();
      array.defect = link.type == H5L_TYPE_HARD ? cause : "it is a link whose target is missing";
      array.lost = !array.soft_link;
      arrays.push_back(std::move(array));
    } else if (H5Iget_type(*object) == H5I_DATASET) {
      add_if_numeric(*object, std::move(array), arrays);
    } else if (H5Iget_type(*object) == H5I_GROUP && link.type == H5L_TYPE_EXTERNAL && prefix.empty()) {
      add_arrays(*object, file, array.path, arrays);
    }
  }
}

}  // namespace

std::vector<Array> list_arrays(const std::string& file) {
  const auto lock = hdf5::lock();
  std::vector<Array> arrays;
  add_arrays(*hdf5::open_file(file), file, "", arrays);
  std::ranges::sort(arrays, natural_less, &Array::path);
  return arrays;
}

std::string format_shape(const std::vector<Index>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

}  // namespace whorl::io::detail
