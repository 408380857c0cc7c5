#pragma once

#include <array>
#include <cstdint>

namespace whorl {

/// What lies beyond the edge of an axis that holds a b c.
enum class Boundary : std::uint8_t {
  zero,       ///< 0 0 | a b c | 0 0
  periodic,   ///< b c | a b c | a b
  reflect,    ///< c b | a b c | b a
  replicate,  ///< a a | a b c | c c
};

/// One for each space axis.
using Boundaries = std::array<Boundary, 3>;

}  // namespace whorl
