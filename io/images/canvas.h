// An image to draw on, with a font of its own so that pictures need nothing installed.
#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace whorl::io {

/// 8-bit sRGB.
using Colour = std::array<std::uint8_t, 3>;

/// Starts white. The origin is at the top left, and whatever falls outside is not drawn.
class Canvas {
 public:
  static constexpr Index letter_width = 12;
  static constexpr Index line_height = 22;

  Canvas(Index width, Index height);

  void fill(Index left, Index top, Index width, Index height, Colour colour);
  /// Characters other than printable ASCII appear as question marks.
  void write(Index left, Index top, std::string_view text);
  std::string to_png() const;
  void save_png(const std::filesystem::path& path) const;

 private:
  Index width_;
  Index height_;
  std::vector<Colour> pixels_;
};

}  // namespace whorl::io
