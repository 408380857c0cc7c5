#include <whorl/core/check.h>
#include <whorl/io/array_reader.h>

#include <algorithm>
#include <array>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

constexpr std::size_t most_open = 32;

/// A compressed chunk often spans many samples. The default cache of 1 MiB would inflate it again for each.
constexpr std::size_t chunk_cache_bytes = std::size_t{8} << 20U;
constexpr std::size_t chunk_cache_slots = 4099;

[[noreturn]] void fail_to_read(const Array& array, hid_t data_set) {
  const std::string cause = hdf5::last_error();
  const Handle properties(H5Dget_create_plist(data_set));
  for (int i = 0; i < H5Pget_nfilters(*properties); ++i) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(*properties, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
    const std::string_view words(name.data());
    require(H5Zfilter_avail(filter) > 0,
            "{} is compressed with the filter {} ({}), which this HDF5 library lacks. Set HDF5_PLUGIN_PATH to a "
            "folder with that plugin, or store the data with gzip.",
            array.title(), filter, words.substr(0, words.find(';')));
  }
  fail<InputError>("Cannot read {}, which may be damaged: {}.", array.title(), cause);
}

std::vector<Index> shape_of(hid_t data_set) {
  const Handle space(H5Dget_space(data_set));
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(*space, sizes.data(), nullptr);
  return {sizes.begin(), sizes.begin() + std::max(rank, 0)};
}

}  // namespace

void ArrayReader::read(const Array& array, const std::vector<Axis>& slab, float* values) {
  const auto lock = hdf5::lock();
  read_as(H5T_NATIVE_FLOAT, array, slab, values);
}

void ArrayReader::read(const Array& array, const std::vector<Axis>& slab, double* values) {
  const auto lock = hdf5::lock();
  read_as(H5T_NATIVE_DOUBLE, array, slab, values);
}

void ArrayReader::read_as(hid_t type, const Array& array, const std::vector<Axis>& slab, void* values) {
  std::vector<hsize_t> first;
  std::vector<hsize_t> step;
  std::vector<hsize_t> count;
  for (const Axis& axis : slab) {
    first.push_back(axis.first);
    step.push_back(axis.step);
    count.push_back(axis.count);
  }
  const hid_t data_set = open(array);
  const Handle in_file(H5Dget_space(data_set));
  // Of the same rank as the selection: otherwise HDF5 maps chunks to memory one value at a time.
  const Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
  if (H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, first.data(), step.data(), count.data(), nullptr) < 0 ||
      H5Dread(data_set, type, *in_memory, *in_file, H5P_DEFAULT, values) < 0) {
    fail_to_read(array, data_set);
  }
}

hid_t ArrayReader::open(const Array& array) {
  const auto found = std::ranges::find_if(open_, [&](const auto& entry) { return entry.first == &array; });
  if (found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
    return *open_.front().second;
  }
  if (open_.size() == most_open) open_.pop_back();

  const Handle file = hdf5::open_file(array.file);  // stays open as long as the data set does
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  if (array.compressed) H5Pset_chunk_cache(*access, chunk_cache_slots, chunk_cache_bytes, 0);
  Handle data_set(H5Dopen2(*file, array.path.c_str(), *access));
  if (!data_set.valid()) fail<InputError>("Cannot open {} any more: {}.", array.title(), hdf5::last_error());
  // It may have grown, as under a simulation that still appends to it.
  const std::vector<Index> shape = shape_of(*data_set);
  require(std::ranges::equal(shape, array.shape, std::greater_equal()), "{} changed from {} to {} while it was in use.",
          array.title(), format_shape(array.shape), format_shape(shape));
  return *open_.emplace_front(&array, std::move(data_set)).second;
}

}  // namespace whorl::io::detail
