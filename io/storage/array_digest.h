// Hashes all the values of a hyperslab, in whatever order is quickest to read.
#pragma once

#include <whorl/io/storage/array_reader.h>

#include <cstdint>

namespace whorl::io::detail {

/// Cuts a hyperslab into pieces of a few megabytes that follow the array's storage.
///
/// The hyperslab's *digest* is the sum of its pieces' digests, modulo 2^64. Each value adds the XXH3 of its position in
/// the hyperslab and of its physical value as a double. The sum therefore depends neither on how the array is stored
/// nor on which thread or rank reads which piece.
class DigestPieces {
 public:
  /// The array must outlive this object.
  DigestPieces(const Array& array, Hyperslab slab);

  Index size() const { return product(grid_); }
  std::uint64_t digest(Index piece, ArrayReader& reader) const;

 private:
  const Array* array_;
  Hyperslab slab_;
  Indices piece_;   ///< A piece's size in stored indices. Pieces lie on a grid from index 0, as chunks do.
  Indices corner_;  ///< The first piece's corner.
  Indices grid_;    ///< The number of pieces along each axis.
};

}  // namespace whorl::io::detail
