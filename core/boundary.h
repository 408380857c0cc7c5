// Boundary conditions for padding and convolution.
#pragma once

#include <array>
#include <cstdint>

namespace whorl {

/// The values beyond the edges of an axis, shown for an axis that holds a b c.
enum class Boundary : std::uint8_t {
  zero,       ///< 0 0 | a b c | 0 0
  periodic,   ///< b c | a b c | a b
  reflect,    ///< c b | a b c | b a
  replicate,  ///< a a | a b c | c c
};

/// A boundary for each space axis: depth, height, width.
using Boundaries = std::array<Boundary, 3>;

}  // namespace whorl
