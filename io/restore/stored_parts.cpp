#include <whorl/io/layouts/hdf5/external_storage.h>
#include <whorl/io/layouts/hdf5/virtual_mapping.h>
#include <whorl/io/restore/pieces.h>
#include <whorl/io/restore/stored_parts.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

double count_of_chunks(const Indices& shape, const Indices& chunk) {
  double count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    count *= static_cast<double>(divide_up(shape[axis], chunk[axis]));
  return count;
}

struct ChunkGrid {
  explicit ChunkGrid(hid_t data_set)
      : space(H5Dget_space(data_set)),
        shape(hdf5::shape_of(*space)),
        chunk(hdf5::chunk_of(*Handle(H5Dget_create_plist(data_set)))) {
    if (chunk.empty() || chunk.size() != shape.size()) return;
    all = count_of_chunks(shape, chunk);
    is_sparse = H5Dget_num_chunks(data_set, *space, &written) >= 0 && static_cast<double>(written) < all;
  }

  Handle space;
  Indices shape;
  Indices chunk;
  double all = 1;
  hsize_t written = 0;
  bool is_sparse = false;
};

/// An index with one unlimited axis numbers its chunks with that axis first, but many versions of HDF5 turn the number
/// into a corner as if the axes were in their own order. Returns the corner that was meant.
std::vector<hsize_t> with_unlimited_axis_first(std::vector<hsize_t> corner, const ChunkGrid& grid) {
  std::vector<hsize_t> largest(corner.size());
  H5Sget_simple_extent_dims(*grid.space, nullptr, largest.data());
  if (std::ranges::count(largest, H5S_UNLIMITED) != 1) return corner;
  const std::size_t unlimited = std::ranges::find(largest, H5S_UNLIMITED) - largest.begin();
  hsize_t number = corner[unlimited] / grid.chunk[unlimited];
  for (std::size_t axis = unlimited; axis-- > 0;) {
    const hsize_t chunks = std::max<Index>(divide_up(static_cast<Index>(largest[axis]), grid.chunk[axis]), 1);
    corner[axis] = number % chunks * grid.chunk[axis];
    number /= chunks;
  }
  corner[unlimited] = number * grid.chunk[unlimited];
  return corner;
}

/// Returns the corners of the chunks that were written.
std::set<Indices> written_chunks(hid_t data_set, const ChunkGrid& grid) {
  std::set<Indices> found;
  std::vector<hsize_t> corner(grid.shape.size());
  const auto probe = [&] {
    CrashGuard::note_progress();
    hsize_t bytes = 0;
    const auto is_less = [](hsize_t index, Index size) { return std::cmp_less(index, size); };
    if (!std::ranges::equal(corner, grid.shape, is_less)) return;
    if (H5Dget_chunk_storage_size(data_set, corner.data(), &bytes) >= 0 && bytes > 0)
      found.emplace(corner.begin(), corner.end());
  };
  // Each call by number walks the index from its start.
  constexpr double steps_in_a_probe = 100;
  const auto written = static_cast<double>(grid.written);
  for (hsize_t i = 0; i < grid.written && written * written < steps_in_a_probe * grid.all; ++i) {
    if (H5Dget_chunk_info(data_set, *grid.space, i, corner.data(), nullptr, nullptr, nullptr) < 0) continue;
    probe();
    corner = with_unlimited_axis_first(corner, grid);
    probe();
  }
  std::ranges::fill(corner, 0);
  for (bool is_done = false; !is_done && found.size() < grid.written;) {
    probe();
    is_done = true;
    for (std::size_t axis = corner.size(); is_done && axis-- > 0;) {
      corner[axis] += grid.chunk[axis];
      is_done = std::cmp_greater_equal(corner[axis], grid.shape[axis]);
      if (is_done) corner[axis] = 0;
    }
  }
  if (found.size() < grid.written) throw hdf5::Failure("its index of chunks is damaged");
  return found;
}

/// `seen` holds the data sets that were looked at, since many mappings may share one, and they may form a cycle.
bool finds_sources(hid_t data_set, std::set<hdf5::ObjectId>& seen) {
  const Handle properties(H5Dget_create_plist(data_set));
  if (!ExternalStorage::of(data_set, *properties).defect.empty()) return false;
  if (H5Pget_layout(*properties) != H5D_VIRTUAL || !seen.insert(hdf5::id_of(data_set)).second) return true;
  const VirtualLayout layout = VirtualLayout::of(data_set, *properties);
  return layout.completeness != Completeness::cut_short &&
         std::ranges::all_of(layout.mappings, [&](const Mapping& mapping) {
           if (mapping.is_missing()) return false;
           const Handle source(H5Dopen2(*hdf5::open_file(mapping.found), mapping.path.c_str(), H5P_DEFAULT));
           return source.valid() && finds_sources(*source, seen);
         });
}

double bytes_of_chunk_index(hid_t data_set) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_native_info_t info{};
  H5Oget_native_info(data_set, &info, H5O_NATIVE_INFO_META_SIZE);
#else
  H5O_info_t info{};
  H5Oget_info2(data_set, &info, H5O_INFO_META_SIZE);
#endif
  return static_cast<double>(info.meta_size.obj.index_size);
}

}  // namespace

// HDF5 walks an extensible array, the index for one unlimited axis, through every position up to the last written one.
// That position is not known beforehand, but the index's size limits it: the block that holds position N has more than
// sqrt(8 N) entries.
bool is_too_sparse(hid_t data_set) {
  const Indices shape = hdf5::shape_of(*Handle(H5Dget_space(data_set)));
  const Indices chunk = hdf5::chunk_of(*Handle(H5Dget_create_plist(data_set)));
  H5D_chunk_index_t index = H5D_CHUNK_IDX_BTREE;
  if (chunk.empty() || chunk.size() != shape.size() || H5Dget_chunk_index_type(data_set, &index) < 0 ||
      index != H5D_CHUNK_IDX_EARRAY)
    return false;
  const double entries = bytes_of_chunk_index(data_set) / sizeof(haddr_t);
  const double positions = std::min(count_of_chunks(shape, chunk), entries * entries / 8);
  return positions > 4e6 && positions > 100 * entries;
}

double allocated_values(hid_t data_set) {
  const ChunkGrid grid(data_set);
  double values = grid.is_sparse ? static_cast<double>(grid.written) : 1;
  for (const Index size : grid.is_sparse ? grid.chunk : grid.shape) values *= static_cast<double>(size);
  return values;
}

void for_each_stored_piece(hid_t data_set, const Hyperslab& selected, const Indices& chunk,
                           const std::function<void(const Hyperslab&)>& visit) {
  const ChunkGrid grid(data_set);
  if (!grid.is_sparse) {
    const Index most_values = (Index{1} << 23) / static_cast<Index>(H5Tget_size(*Handle(H5Dget_type(data_set))));
    for_each_chunk_aligned_piece(counts_of(selected), chunk, most_values, visit);
    return;
  }
  for (const Indices& corner : written_chunks(data_set, grid)) {
    if (const std::optional<Overlap> part = overlap(selected, corner, grid.chunk)) visit(part->in_slab);
  }
}

bool has_all_sources(hid_t data_set) {
  try {
    std::set<hdf5::ObjectId> seen;
    return finds_sources(data_set, seen);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace whorl::io::detail
