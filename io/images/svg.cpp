#include <fmt/format.h>
#include <whorl/io/images/svg.h>
#include <whorl/io/support/escaped.h>

namespace whorl::io {
namespace {

std::string base64(const std::string& bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    unsigned group = 0;
    for (std::size_t k = i; k < i + 3; ++k)
      group = group << 8U | (k < bytes.size() ? static_cast<unsigned char>(bytes[k]) : 0U);
    for (std::size_t k = 0; k < 4; ++k) text += i + k <= bytes.size() ? digits[group >> (18 - 6 * k) & 63U] : '=';
  }
  return text;
}

}  // namespace

std::string svg_text(double x, double y, const std::string& text, const char* anchor, const char* attributes) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)", x, y, anchor, attributes,
                     escaped(text));
}

std::string svg_image(Index left, Index top, Index width, Index height, const Canvas& canvas) {
  return fmt::format(
      R"(<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none" image-rendering="pixelated" href="data:image/png;base64,{}"/>)",
      left, top, width, height, base64(canvas.to_png()));
}

std::string svg_document(double width, double height, const std::string& elements) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" )"
      R"(font-size="12"><rect width="{0}" height="{1}" fill="white"/>{2}</svg>)"
      "\n",
      width, height, elements);
}

}  // namespace whorl::io
