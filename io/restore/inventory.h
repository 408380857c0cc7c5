// Lists everything in an HDF5 file, and decides what an archive carries beside the fields.
#pragma once

#include <whorl/io/restore/netcdf_image.h>
#include <whorl/io/restore/source_files.h>

namespace whorl::io::detail {

/// One link of the file, and the object behind it.
struct InventoryItem {
  /// A `hard_link` is a further name of an earlier item's object.
  enum class Kind : std::uint8_t { group, data_set, named_type, hard_link, soft_link, external_link };
  enum class Fate : std::uint8_t {
    carried,
    carried_raw,  ///< Its chunks are copied as they are, since its filter is missing or would change the values.
    encoded,      ///< It is a field, so its data set is made but not written.
    left_out,
  };

  std::string path;
  Kind kind = Kind::group;
  Fate fate = Fate::carried;
  H5T_cset_t name_encoding = H5T_CSET_ASCII;
  hdf5::ObjectId id;
  std::string target;  ///< The path that a soft link leads to, or the path within `target_file`.
  /// The file that an external link names, if the item is or lies behind one. Its object may be carried in its place.
  std::string target_file;
  Hyperslab selected;  ///< The part of a data set that is restored.
  double bytes = 0;    ///< The stored size of that part.
};

struct Inventory {
  /// The root is first, and a group comes before its members, which are in the order of their creation.
  std::vector<InventoryItem> items;
  std::vector<Remark> remarks;
};

/// `opened` is the open file of `source`. The caller must hold `hdf5::lock()`.
Inventory take_inventory(const SourceAsHdf5& opened, const Source& source);

}  // namespace whorl::io::detail
