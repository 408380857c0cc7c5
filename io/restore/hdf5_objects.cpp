#include <whorl/io/restore/hdf5_objects.h>
#include <whorl/io/storage/filters.h>

#include <algorithm>
#include <filesystem>

namespace whorl::io::hdf5 {

ObjectId id_of(hid_t object) {
  std::error_code ignored;
  ObjectId id{.file = std::filesystem::weakly_canonical(file_holding(object), ignored)};
  H5Rcreate(&id.address, object, ".", H5R_OBJECT, -1);
  return id;
}

AttributeNames attribute_names(hid_t object) {
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* names) -> herr_t {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  AttributeNames found;
  for (const H5_index_t order : {H5_INDEX_CRT_ORDER, H5_INDEX_NAME}) {
    found.names.clear();
    found.is_complete = H5Aiterate2(object, order, H5_ITER_INC, nullptr, note, &found.names) >= 0;
    if (found.is_complete) break;
  }
  return found;
}

bool is_lossless_and_available(H5Z_filter_t filter) {
  // The numbers are those of the plugins for bzip2, Blosc, LZ4, Bitshuffle, Zstandard and Blosc2.
  constexpr std::array lossless{H5Z_FILTER_DEFLATE,
                                H5Z_FILTER_SHUFFLE,
                                H5Z_FILTER_FLETCHER32,
                                H5Z_FILTER_SZIP,
                                H5Z_FILTER_NBIT,
                                static_cast<H5Z_filter_t>(detail::Filter::lzf),
                                307,
                                32001,
                                32004,
                                32008,
                                32015,
                                32026};
  unsigned abilities = 0;
  return std::ranges::count(lossless, filter) > 0 && H5Zfilter_avail(filter) > 0 &&
         H5Zget_filter_info(filter, &abilities) >= 0 && (abilities & H5Z_FILTER_CONFIG_ENCODE_ENABLED) != 0;
}

}  // namespace whorl::io::hdf5
