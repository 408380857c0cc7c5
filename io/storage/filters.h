// HDF5's common filters, undone outside the library, whose one lock would let only one thread work.
#pragma once

#include <whorl/io/support/bytes.h>

#include <cstdint>
#include <vector>

namespace whorl::io::detail {

/// By their numbers in HDF5.
enum class Filter : std::uint16_t { gzip = 1, shuffle = 2, fletcher32 = 3, lzf = 32000 };

struct Pipeline {
  std::vector<Filter> filters;  ///< In the order in which the writer applied them.
  std::size_t value_bytes = 1;
  std::size_t chunk_bytes = 0;
};

/// A bit of `skipped` stands for a filter that the writer left out. Throws an InputError that gives only the cause.
Bytes decode_chunk(const Pipeline& pipeline, std::uint32_t skipped, Bytes stored);

/// Teaches the library LZF, which h5py writes, for what is read through it.
void register_lzf();

}  // namespace whorl::io::detail
