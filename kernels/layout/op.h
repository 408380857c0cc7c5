// Kernels that move values without changing them. Each is its own backward kernel, with the operands swapped.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::layout {

/// Copies `count` channels of every cell: one part of a concatenation.
struct CopyChannels {
  static constexpr std::string_view name = "layout.copy_channels";
  Index count = 0;
  View from;
  Index from_channel = 0;
  Output to;
  Index to_channel = 0;

  auto operands() { return std::tie(from, to); }
  constexpr const View& subject() const { return from; }
  std::vector<double> constants() const { return {static_cast<double>(from_channel), static_cast<double>(to_channel)}; }
};

/// Transposes each of the `rows` x `columns` matrices that follow one another in x.
struct Transpose {
  static constexpr std::string_view name = "layout.transpose";
  Index rows = 0;
  Index columns = 0;
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
};

}  // namespace whorl::kernels::layout
