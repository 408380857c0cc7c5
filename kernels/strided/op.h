// Copies between a dense array and a strided view of another: a slice, a permutation, a pixel shuffle.
#pragma once

#include <whorl/kernels/table.h>

#include <array>

namespace whorl::kernels::strided {

struct Axis {
  Index size = 1;
  Index stride = 1;
};

/// A view of an array, as NumPy describes one.
struct Layout {
  /// Takes the axes slowest first, and merges those that it can.
  Layout(std::span<const Axis> slowest_first, Index offset) : offset(offset) {
    for (auto axis = slowest_first.rbegin(); axis != slowest_first.rend(); ++axis) {
      if (axis->size == 1) continue;
      if (count > 0 && axis->stride == axes[count - 1].size * axes[count - 1].stride) {
        axes[count - 1].size *= axis->size;
      } else {
        axes.at(count++) = *axis;
      }
    }
  }

  /// Returns where the view's value number `index` lies in the array.
  constexpr Index position_of(Index index) const {
    Index position = offset;
    for (int i = 0; i < count; index /= axes[i++].size) position += index % axes[i].size * axes[i].stride;
    return position;
  }

  Index offset;
  int count = 0;
  std::array<Axis, 8> axes;  ///< Fastest first.
};

/// Gathers the view of `from` into all of `to`, or scatters all of `from` into the view of `to`. Each is the other's
/// backward kernel. A view that is scattered into must hold no value twice.
struct Copy {
  static constexpr std::string_view name = "strided.copy";
  Layout layout;
  bool scatters = false;
  View from;
  Output to;

  auto operands() { return std::tie(from, to); }
  constexpr const View& subject() const { return scatters ? from : to; }
  std::vector<double> constants() const {
    std::vector numbers{static_cast<double>(layout.offset)};
    for (const Axis& axis : std::span(layout.axes).first(layout.count))
      numbers.insert(numbers.end(), {static_cast<double>(axis.size), static_cast<double>(axis.stride)});
    return numbers;
  }
};

}  // namespace whorl::kernels::strided
