// Hyperslabs, which select a strided range along each axis of an array as in HDF5, and iteration over them.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <optional>
#include <vector>

namespace whorl::io::detail {

/// The indices `first`, `first + step`, ... of one axis.
struct StridedRange {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  Index last() const { return first + (count - 1) * step; }
};

using Hyperslab = std::vector<StridedRange>;
using Indices = std::vector<Index>;

Indices counts_of(const Hyperslab& slab);
Indices firsts_of(const Hyperslab& slab);
Index product(const Indices& sizes);

/// Returns the hyperslab that selects a whole array.
Hyperslab whole(const Indices& shape);

/// Returns the row-major strides of a shape, in values.
Indices strides_of(const Indices& shape);

/// Returns the index in the array of the hyperslab's value number `position`.
Indices index_at(const Hyperslab& slab, Index position);

/// The intersection of a hyperslab and a box.
struct Overlap {
  Hyperslab in_box;   ///< Relative to the box's corner.
  Hyperslab in_slab;  ///< As positions among the hyperslab's selected indices.
};
std::optional<Overlap> overlap(const Hyperslab& slab, const Indices& corner, const Indices& size);

/// Returns the corners of the chunks that a hyperslab touches.
std::vector<Indices> chunks_under(const Hyperslab& slab, const Indices& chunk);

/// Returns the intersection of a hyperslab and one chunk that it touches.
Overlap part_in_chunk(const Hyperslab& slab, const Indices& corner, const Indices& chunk);

/// A strided copy of `count` values, from offset `from` in one array to offset `to` in another.
struct Run {
  Index from;
  Index to;
  Index count;
  Index from_step;
  Index to_step;
};

/// Splits a copy between two hyperslabs of equal counts into the longest possible runs, in the storage order of `from`.
void for_each_run(const Hyperslab& from, const Indices& from_strides, const Hyperslab& to, const Indices& to_strides,
                  const std::function<void(const Run&)>& visit);

}  // namespace whorl::io::detail
