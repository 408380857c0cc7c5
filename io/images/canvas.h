// A raster image that can be encoded as PNG.
#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace whorl::io {

/// Red, green and blue, in 8-bit sRGB.
using Colour = std::array<std::uint8_t, 3>;

/// A canvas starts white. Its origin is at the top left, and whatever falls outside it is not drawn.
class Canvas {
 public:
  Canvas(Index width, Index height);

  Index width() const { return width_; }
  Index height() const { return height_; }

  void fill(Index left, Index top, Index width, Index height, Colour colour);
  /// Copies another canvas onto this one, with its top left corner at the given place.
  void paste(Index left, Index top, const Canvas& other);

  /// Returns the bytes of a PNG file. A description, in UTF-8, is stored as the text chunk "Description".
  std::string to_png(std::string description = "") const;

 private:
  Index width_;
  Index height_;
  std::vector<Colour> pixels_;
};

}  // namespace whorl::io
