#include <png.h>
#include <whorl/core/check.h>
#include <whorl/io/images/canvas.h>

#include <algorithm>
#include <string>

namespace whorl::io {
namespace {

void append_to_string(png_structp png, png_bytep bytes, std::size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(bytes, bytes + count);
}

/// Returns false if libpng fails. It reports errors by a long jump, so no local here may have a destructor.
bool encode_png(png_structp png, png_infop info, const Canvas& canvas, const Colour* pixels, char* description) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
  png_set_IHDR(png, info, canvas.width(), canvas.height(), 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_set_sRGB(png, info, PNG_sRGB_INTENT_PERCEPTUAL);
  auto key = std::to_array("Description");
  const png_text text{.compression = PNG_ITXT_COMPRESSION_NONE, .key = key.data(), .text = description};
  if (*description != 0) png_set_text(png, info, &text, 1);
  png_write_info(png, info);
  for (Index y = 0; y < canvas.height(); ++y) png_write_row(png, pixels[y * canvas.width()].data());
  png_write_end(png, info);
  return true;
}

}  // namespace

Canvas::Canvas(Index width, Index height) : width_(width), height_(height), pixels_(width * height, {255, 255, 255}) {}

void Canvas::fill(Index left, Index top, Index width, Index height, Colour colour) {
  for (Index y = std::max<Index>(top, 0); y < std::min(top + height, height_); ++y) {
    for (Index x = std::max<Index>(left, 0); x < std::min(left + width, width_); ++x) pixels_[y * width_ + x] = colour;
  }
}

void Canvas::paste(Index left, Index top, const Canvas& other) {
  for (Index y = 0; y < other.height_; ++y) {
    for (Index x = 0; x < other.width_; ++x) fill(left + x, top + y, 1, 1, other.pixels_[y * other.width_ + x]);
  }
}

std::string Canvas::to_png(std::string description) const {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  if (info != nullptr) png_set_write_fn(png, &bytes, append_to_string, [](png_structp) {});
  const bool encoded = info != nullptr && encode_png(png, info, *this, pixels_.data(), description.data());
  png_destroy_write_struct(&png, &info);
  if (!encoded) fail("Cannot make a picture of {} x {} pixels.", width_, height_);
  return bytes;
}

}  // namespace whorl::io
