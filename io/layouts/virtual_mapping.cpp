#include <fmt/format.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/virtual_mapping.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

/// Returns the path at which HDF5 would find a source file, or an empty string if there is none.
std::string locate(const std::string& source, const fs::path& holder) {
  if (source == ".") return holder;
  const fs::path relative = fs::path(source).is_absolute() ? fs::path(source).filename() : fs::path(source);
  std::vector<fs::path> places{fs::path(source).is_absolute() ? source : "", holder.parent_path() / relative, relative};
  if (const char* variable = std::getenv("HDF5_VDS_PREFIX")) {
    constexpr std::string_view origin = "${ORIGIN}";
    std::string prefix = variable;
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), fs::absolute(holder).parent_path());
    places.insert(places.begin() + 1, prefix / relative);
  }
  std::error_code ignored;
  const auto found = std::ranges::find_if(places, [&](const fs::path& place) { return fs::exists(place, ignored); });
  return found != places.end() ? found->string() : "";
}

/// Returns the selected box: empty for the selection "all", and nothing for a selection that is not a box.
std::optional<Hyperslab> box_of(const Handle& space) {
  if (H5Sget_select_type(*space) == H5S_SEL_ALL) return Hyperslab();
  const int rank = H5Sget_simple_extent_ndims(*space);
  std::array<std::array<hsize_t, H5S_MAX_RANK>, 4> numbers{};
  auto& [start, stride, count, block] = numbers;
  if (H5Sget_select_type(*space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(*space) <= 0 ||
      H5Sget_regular_hyperslab(*space, start.data(), stride.data(), count.data(), block.data()) < 0) {
    return std::nullopt;
  }
  Hyperslab box;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_bounded = std::max({start.at(axis), count.at(axis), block.at(axis)}) < hsize_t{1} << 31U;
    if (!is_bounded || (count.at(axis) > 1 && stride.at(axis) != block.at(axis))) return std::nullopt;
    box.push_back(
        {.first = static_cast<Index>(start.at(axis)), .count = static_cast<Index>(count.at(axis) * block.at(axis))});
  }
  return box;
}

}  // namespace

std::vector<Mapping> mappings_of(hid_t data_set, hid_t properties) {
  std::size_t count = 0;
  if (H5Pget_layout(properties) != H5D_VIRTUAL || H5Pget_virtual_count(properties, &count) < 0) return {};
  const std::string holder = hdf5::file_holding(data_set);
  std::vector<Mapping> mappings(count);
  for (std::size_t i = 0; i < count; ++i) {
    Mapping& mapping = mappings[i];
    mapping.source = hdf5::text_from(
        [&](char* text, std::size_t size) { return H5Pget_virtual_filename(properties, i, text, size); });
    mapping.path = hdf5::text_from(
        [&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(properties, i, text, size); });
    if (!mapping.path.starts_with('/')) mapping.path = fmt::format("/{}", mapping.path);
    mapping.is_pattern = (mapping.source + mapping.path).find('%') != std::string::npos;
    if (!mapping.is_pattern) mapping.found = locate(mapping.source, holder);
    const std::optional<Hyperslab> target = box_of(Handle(H5Pget_virtual_vspace(properties, i)));
    const std::optional<Hyperslab> from = box_of(Handle(H5Pget_virtual_srcspace(properties, i)));
    mapping.joins_boxes = target && from;
    mapping.target = target.value_or(Hyperslab());
    mapping.from = from.value_or(Hyperslab());
  }
  return mappings;
}

std::vector<std::string> files_of_pattern(hid_t data_set, const Mapping& mapping) {
  const std::string holder = hdf5::file_holding(data_set);
  std::vector<std::string> files;
  for (Index block = 0;; ++block) {
    // HDF5 replaces %b by the block's number and %% by %, and stops at the first file that is missing.
    std::string name;
    for (std::size_t i = 0; i < mapping.source.size(); ++i) {
      const bool is_escaped = mapping.source[i] == '%';
      if (is_escaped) ++i;
      name += is_escaped && mapping.source[i] == 'b' ? std::to_string(block) : mapping.source.substr(i, 1);
    }
    std::string found = name == "." ? "" : locate(name, holder);
    if (found.empty() || (!files.empty() && found == files.back())) return files;
    files.push_back(std::move(found));
  }
}

std::vector<std::string> external_files(hid_t data_set, hid_t properties) {
  std::vector<std::string> files;
  for (int i = 0; i < H5Pget_external_count(properties); ++i) {
    const Handle access(H5Dget_access_plist(data_set));
    const fs::path prefix =
        hdf5::text_from([&](char* text, std::size_t size) { return H5Pget_efile_prefix(*access, text, size); });
    std::array<char, 4096> name{};
    H5Pget_external(properties, i, name.size() - 1, name.data(), nullptr, nullptr);
    std::error_code ignored;
    if (fs::is_regular_file(prefix / name.data(), ignored)) files.push_back(prefix / name.data());
  }
  return files;
}

}  // namespace whorl::io::detail
