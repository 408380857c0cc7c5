// The SVG elements that figures are made of. Text in a figure is SVG, so Whorl needs no font.
#pragma once

#include <whorl/io/images/canvas.h>

#include <string>

namespace whorl::io {

/// Returns a text element whose baseline is at `y`. `anchor` is "start", "middle" or "end". Each of the `attributes`
/// starts with a space.
std::string svg_text(double x, double y, const std::string& text, const char* anchor, const char* attributes = "");

/// Returns an image element that embeds the canvas, stretched over the given rectangle without smoothing.
std::string svg_image(Index left, Index top, Index width, Index height, const Canvas& canvas);

/// Returns a whole document with these elements on a white background.
std::string svg_document(double width, double height, const std::string& elements);

}  // namespace whorl::io
