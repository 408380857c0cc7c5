// Turns an array's stored values into physical ones.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/hyperslab.h>

#include <span>

namespace whorl::io::detail {

/// Unpacks the values of a hyperslab. A fill value, or one outside the valid range, becomes NaN if `masks` is set, and
/// otherwise throws an InputError. `Value` is float or double.
template <class Value>
void make_physical(const Array& array, const Hyperslab& slab, bool masks, std::span<Value> values);

/// Throws the error for an invalid value: "... holds NaN at index ...".
[[noreturn]] void fail_on_invalid(const Array& array, const Indices& index, const std::string& what);

}  // namespace whorl::io::detail
