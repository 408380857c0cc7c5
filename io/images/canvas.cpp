#include <png.h>
#include <whorl/core/check.h>
#include <whorl/io/images/canvas.h>
#include <whorl/io/support/atomic_file.h>

#include <algorithm>
#include <string>

namespace whorl::io {
namespace {

constexpr Colour paper{255, 255, 255};
constexpr Colour ink{40, 40, 40};

constexpr Index glyph_width = 6;
constexpr Index glyph_height = 9;
constexpr Index glyphs_across = 16;
constexpr Index dot_size = Canvas::letter_width / glyph_width;

/// Printable ASCII, in order.
constexpr std::array<std::string_view, 6 * glyph_height> font{
    "        #    # #   # #    #   ##     ##     #      #   #                                      # ",
    "        #    # #   # #   #### ##  # #  #    #     #     #   # # #   #                        #  ",
    "        #         ##### # #      #  # #          #       #   ###    #                        #  ",
    "        #          # #   ###    #    #           #       #  ##### #####        ####         #   ",
    "        #         #####   # #  #    # # #        #       #   ###    #                      #    ",
    "                   # #  ####  #  ## #  #          #     #   # # #   #     #                #    ",
    "        #          # #    #      ##  ## #          #   #                  #           #   #     ",
    "                                                                         #                      ",
    "                                                                                                ",
    " ###    #    ###   ###     #  #####  ###  #####  ###   ###                                 ###  ",
    "#   #  ##   #   # #   #   ##  #     #         # #   # #   #                #         #    #   # ",
    "#   #   #       #     #  # #  ####  #        #  #   # #   #   #     #     #   #####   #       # ",
    "#   #   #     ##    ##  #  #      # ####     #   ###   ####              #             #     #  ",
    "#   #   #    #        # #####     # #   #   #   #   #     #               #   #####   #     #   ",
    "#   #   #   #     #   #    #  #   # #   #   #   #   #     #         #      #         #          ",
    " ###   ###  #####  ###     #   ###   ###    #    ###   ###    #     #                       #   ",
    "                                                                   #                            ",
    "                                                                                                ",
    " ###   ###  ####   ###  ####  ##### #####  ###  #   #  ###      # #   # #     #   # #   #  ###  ",
    "#   # #   # #   # #   # #   # #     #     #   # #   #   #       # #  #  #     ## ## ##  # #   # ",
    "# ### #   # #   # #     #   # #     #     #     #   #   #       # # #   #     # # # ##  # #   # ",
    "# # # ##### ####  #     #   # ####  ####  #  ## #####   #       # ##    #     # # # # # # #   # ",
    "# ### #   # #   # #     #   # #     #     #   # #   #   #       # # #   #     #   # #  ## #   # ",
    "#     #   # #   # #   # #   # #     #     #   # #   #   #   #   # #  #  #     #   # #  ## #   # ",
    " ###  #   # ####   ###  ####  ##### #      ###  #   #  ###   ###  #   # ##### #   # #   #  ###  ",
    "                                                                                                ",
    "                                                                                                ",
    "####   ###  ####   ###  ##### #   # #   # #   # #   # #   # #####  ###  #      ###    #         ",
    "#   # #   # #   # #   #   #   #   # #   # #   # #   # #   #     #  #     #       #   # #        ",
    "#   # #   # #   # #       #   #   # #   # #   #  # #   # #     #   #     #       #  #   #       ",
    "####  #   # ####   ###    #   #   #  # #  # # #   #     #     #    #      #      #              ",
    "#     #   # #  #      #   #   #   #  # #  # # #  # #    #    #     #       #     #              ",
    "#     # # # #   # #   #   #   #   #   #   ## ## #   #   #   #      #       #     #              ",
    "#      ###  #   #  ###    #    ###    #   #   # #   #   #   #####  ###      #  ###              ",
    "          #                                                                               ##### ",
    "                                                                                                ",
    " #          #               #         ###       #       #      #  #      ##                     ",
    "  #         #               #        #          #                 #       #                     ",
    "       ###  ####   ####  ####  ###  ####   #### ####   ##     ##  #  #    #   ####  ####   ###  ",
    "          # #   # #     #   # #   #  #    #   # #   #   #      #  # #     #   # # # #   # #   # ",
    "       #### #   # #     #   # #####  #    #   # #   #   #      #  ###     #   # # # #   # #   # ",
    "      #   # #   # #     #   # #      #    #   # #   #   #      #  #  #    #   # # # #   # #   # ",
    "       #### ####   ####  ####  ####  #     #### #   #  ###     #  #   #    ## # # # #   #  ###  ",
    "                                              #                #                                ",
    "                                           ###               ##                                 ",
    "                         #                                           ##   #   ##                ",
    "                         #                                          #     #     #               ",
    "####   #### # ##   #### ####  #   # #   # #   # #   # #   # #####   #     #     #    #          ",
    "#   # #   # ##  # #      #    #   # #   # #   #  # #  #   #    #   #      #      #  # # #       ",
    "#   # #   # #      ###   #    #   #  # #  # # #   #   #   #   #     #     #     #      #        ",
    "#   # #   # #         #  #    #   #  # #  # # #  # #  #   #  #      #     #     #               ",
    "####   #### #     ####    ###  ####   #    # #  #   #  #### #####    ##   #   ##                ",
    "#         #                                               #               #                     ",
    "#         #                                            ###                                      ",
};

bool is_inked(char letter, Index row, Index column) {
  const Index glyph = (letter >= ' ' && letter <= '~' ? letter : '?') - ' ';
  return font[glyph / glyphs_across * glyph_height + row][glyph % glyphs_across * glyph_width + column] == '#';
}

}  // namespace

Canvas::Canvas(Index width, Index height) : width_(width), height_(height), pixels_(width * height, paper) {}

void Canvas::fill(Index left, Index top, Index width, Index height, Colour colour) {
  for (Index y = std::max<Index>(top, 0); y < std::min(top + height, height_); ++y) {
    for (Index x = std::max<Index>(left, 0); x < std::min(left + width, width_); ++x) pixels_[y * width_ + x] = colour;
  }
}

void Canvas::write(Index left, Index top, std::string_view text) {
  for (const char letter : text) {
    for (Index row = 0; row < glyph_height; ++row) {
      for (Index column = 0; column < glyph_width; ++column) {
        if (is_inked(letter, row, column))
          fill(left + column * dot_size, top + row * dot_size, dot_size, dot_size, ink);
      }
    }
    left += letter_width;
  }
}

std::string Canvas::to_png() const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width_),
                  .height = static_cast<png_uint_32>(height_),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string encoded(size, '\0');
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    fail("Cannot make a picture: {}.", image.message);
  }
  encoded.resize(size);
  return encoded;
}

void Canvas::save_png(const std::filesystem::path& path) const { write_atomically(path, to_png()); }

}  // namespace whorl::io
