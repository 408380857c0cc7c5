// Where a slab's values go, and how stored numbers become them.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/open_array.h>

#include <cstddef>

namespace whorl::io::detail {

/// Whether the stored bytes are the values already.
bool is_type_of(const Values& values, const NumberType& type);

/// The type is not foreign.
void convert(const NumberType& type, const std::byte* stored, const Run& run, const Values& values);

/// Converts a box's part of a slab.
void place(const NumberType& type, const std::byte* box, const Indices& box_shape, const Overlap& part,
           const Slab& slab, const Values& values);

void set_to_nan(const Slab& part, const Slab& slab, const Values& values);

constexpr NumberType double_type{.kind = NumberType::Kind::floating, .bytes = 8};

}  // namespace whorl::io::detail
