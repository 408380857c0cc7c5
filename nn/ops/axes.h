// Names for the axes of a tensor.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

namespace whorl::nn {

/// Samples, depth, height, width and channels.
enum class Axis : std::uint8_t { n, d, h, w, c };

/// A set of axes: `Axis::c`, `{Axis::h, Axis::w}` or `space_axes`.
class Axes {
 public:
  constexpr Axes(Axis axis) : Axes({axis, axis}) {}  // NOLINT(google-explicit-constructor)
  constexpr Axes(std::initializer_list<Axis> axes) {
    for (const Axis axis : axes) has_[static_cast<int>(axis)] = true;
  }

  /// Takes the axis's number, from 0 for `n` to 4 for `c`.
  constexpr bool has(int axis) const { return has_[axis]; }

 private:
  std::array<bool, 5> has_{};
};

inline constexpr Axes space_axes{Axis::d, Axis::h, Axis::w};
inline constexpr Axes all_axes{Axis::n, Axis::d, Axis::h, Axis::w, Axis::c};

}  // namespace whorl::nn
