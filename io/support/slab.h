// Regular selections of an array's indices, and walks over them.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <optional>
#include <vector>

namespace whorl::io::detail {

/// The indices `first`, `first + step`, ... of one axis.
struct Steps {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  Index last() const { return first + (count - 1) * step; }
};

using Slab = std::vector<Steps>;
using Indices = std::vector<Index>;

Indices counts_of(const Slab& slab);
Indices firsts_of(const Slab& slab);
Index product(const Indices& sizes);

/// All of an array.
Slab whole(const Indices& shape);

/// How many values apart neighbours lie, with the last axis fastest.
Indices strides_of(const Indices& shape);

/// The array's index of the slab's value at `position`.
Indices index_at(const Slab& slab, Index position);

/// The values of a slab that lie in a box.
struct Overlap {
  Slab in_box;   ///< Counted from its corner.
  Slab in_slab;  ///< Counted among the slab's own indices.
};
std::optional<Overlap> overlap(const Slab& slab, const Indices& corner, const Indices& size);

/// The corners of the chunks that a slab touches.
std::vector<Indices> chunks_under(const Slab& slab, const Indices& chunk);

/// The slab's part in one of them.
Overlap part_in_chunk(const Slab& slab, const Indices& corner, const Indices& chunk);

/// Evenly spaced values in two arrays.
struct Run {
  Index from;
  Index to;
  Index count;
  Index from_step;
  Index to_step;
};

/// Pairs two slabs of equal counts in runs that are as long as may be, in the order in which `from` is stored.
void for_each_run(const Slab& from, const Indices& from_strides, const Slab& to, const Indices& to_strides,
                  const std::function<void(const Run&)>& visit);

}  // namespace whorl::io::detail
