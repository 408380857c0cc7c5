// Decodes HDF5's common filters outside the library, whose global lock would let only one thread decompress at a time.
#pragma once

#include <whorl/io/support/bytes.h>

#include <cstdint>
#include <vector>

namespace whorl::io::detail {

/// The values are HDF5's filter identifiers.
enum class Filter : std::uint16_t { gzip = 1, shuffle = 2, fletcher32 = 3, lzf = 32000 };

struct Pipeline {
  std::vector<Filter> filters;  ///< In the order in which the writer applied them.
  std::size_t value_bytes = 1;
  std::size_t chunk_bytes = 0;
};

/// `skipped` is HDF5's filter mask: a bit for each filter that the writer left out. An InputError from here gives only
/// the cause, and the caller adds the array's name.
Bytes decode_chunk(const Pipeline& pipeline, std::uint32_t skipped, Bytes stored);

/// Registers h5py's LZF filter with HDF5, for the chunks that the library reads or writes itself.
void register_lzf();

}  // namespace whorl::io::detail
