// Sizes for property tests.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/tests/support/expectations.h>

namespace whorl::test {

inline Index draw(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

inline Extent draw_extent(int dimensions, Index least, Index most) {
  return each_axis([&](int axis) { return axis < 3 - dimensions ? least : draw(least, most); });
}

}  // namespace whorl::test
