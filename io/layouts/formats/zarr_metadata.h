// The metadata of one Zarr group or array: zarr.json in version 3, and .zgroup or .zarray with .zattrs in version 2.
#pragma once

#include <whorl/io/layouts/formats/data_model.h>
#include <whorl/io/layouts/formats/zarr_codecs.h>
#include <whorl/io/support/hyperslab.h>

namespace whorl::io::detail {

/// How an array's values lie in its files.
struct ZarrLayout {
  enum class Texts : std::uint8_t { none, bytes, utf32, variable };

  Indices shape;
  Indices chunk;    ///< The box that is compressed as one.
  Indices shard;    ///< The box of chunks in one file. Empty if each chunk has its own.
  Indices strides;  ///< Of the values in a decoded chunk.
  NumberType type;  ///< For texts of a fixed length, `bytes` is that length.
  Texts texts = Texts::none;
  std::uint64_t fill = 0;                ///< The little-endian value of the cells of a chunk that is not stored.
  std::vector<const ZarrCodec*> codecs;  ///< In the order in which the writer applied them.
  bool has_index_first = false;
  bool has_index_checksum = false;
  std::string key_prefix;
  char key_separator = '.';
};

struct ZarrNode {
  bool is_array = false;
  NamedAttributes attributes;  ///< With xarray's _FillValue as a number.

  Variable::Kind kind = Variable::Kind::numbers;
  ZarrLayout layout;
  std::vector<std::string> dimensions;  ///< One for each axis, or none.
  Attribute storage_fill;
  std::string defect;  ///< Why the array's chunks cannot be decoded.

  /// Throws an InputError that names the file if the metadata is damaged.
  static ZarrNode read(const std::string& folder);
  /// `attributes` is empty in version 3. An InputError from here gives only the cause.
  static ZarrNode parse(std::string_view metadata, std::string_view attributes);
};

}  // namespace whorl::io::detail
