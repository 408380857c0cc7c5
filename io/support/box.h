// Small types that describe a region of a sample and its layout in memory.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::io {

/// A rectangular region of a sample, in cells.
struct Box {
  Extent origin{};
  Extent size{};
};

/// Whether the channel or the cell varies fastest in memory.
enum class Order : std::uint8_t { channels_last, channels_first };

/// A subset of the three space axes, in the order of an `Extent`.
using AxisSet = std::array<bool, 3>;

}  // namespace whorl::io
