// The types in which a file of fields can hold physical values.
#pragma once

#include <cstdint>

namespace whorl::io {

/// The last three are for integers that float64 cannot hold. `extended` is `long double`, for where such integers lie
/// beside channels of another type or missing values. Archives store these numbers.
enum class FieldType : std::uint8_t { float32 = 0, float64 = 1, int64 = 2, uint64 = 3, extended = 4 };

}  // namespace whorl::io
