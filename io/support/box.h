#pragma once

#include <whorl/core/shape.h>

namespace whorl::io {

/// A part of a sample.
struct Box {
  Extent origin{};
  Extent size{};
};

enum class Order : std::uint8_t { channels_last, channels_first };

/// Which of the three space axes something holds for.
using AxisSet = std::array<bool, 3>;

}  // namespace whorl::io
