// Visits a large array a piece at a time.
#pragma once

#include <whorl/io/support/hyperslab.h>

#include <span>

namespace whorl::io::detail {

/// Cuts an array into pieces of whole chunks, with about `most_values` values or one chunk in each. `chunk` is empty
/// for an array that has no chunks.
void for_each_chunk_aligned_piece(const Indices& shape, Indices chunk, Index most_values,
                                  const std::function<void(const Hyperslab&)>& visit);

/// Copies a part of one row-major array to a part of another that has the same counts. A value has `width` bytes.
void copy_part(std::span<const std::byte> from, const Indices& from_shape, const Hyperslab& from_part,
               std::span<std::byte> to, const Indices& to_shape, const Hyperslab& to_part, Index width);

}  // namespace whorl::io::detail
