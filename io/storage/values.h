// Converts stored numbers to float, double or StoredValue, and places them in a hyperslab's buffer.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/open_array.h>

#include <cstddef>

namespace whorl::io::detail {

/// Returns the type in which an array's StoredValues are read.
StoredType stored_type_of(const NumberType& type);

/// Whether `values` has the stored type, so that no conversion is needed.
bool is_type_of(const Values& values, const NumberType& type);

/// Converts one run of stored numbers. `type` must not be foreign.
void convert(const NumberType& type, const std::byte* stored, const Run& run, const Values& values);

/// Converts the values that a stored box, such as a chunk, has in common with a hyperslab.
void place(const NumberType& type, const std::byte* box, const Indices& box_shape, const Overlap& part,
           const Hyperslab& slab, const Values& values);

/// Sets StoredValues to `StoredType::gap`, and other values to NaN.
void set_to_nan(const Hyperslab& part, const Hyperslab& slab, const Values& values);

constexpr NumberType double_type{.kind = NumberType::Kind::floating, .bytes = 8};

}  // namespace whorl::io::detail
