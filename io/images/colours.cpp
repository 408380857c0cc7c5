#include <whorl/io/images/colours.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace whorl::io {
namespace {

/// Returns the colour at these polar coordinates in Oklab (Ottosson, 2020), a space where equal steps look equal.
Colour oklab(double lightness, double chroma, double hue_degrees) {
  const double a = chroma * std::cos(hue_degrees * std::numbers::pi / 180);
  const double b = chroma * std::sin(hue_degrees * std::numbers::pi / 180);
  const double l = std::pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  const double m = std::pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  const double s = std::pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
  const auto to_srgb = [](double linear) {
    const double value = linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
    return static_cast<std::uint8_t>(std::lround(255 * std::clamp(value, 0.0, 1.0)));
  };
  return {to_srgb(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s),
          to_srgb(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s),
          to_srgb(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s)};
}

}  // namespace

Colour sequential(double fraction) { return oklab(0.30 + 0.64 * fraction, 0.105, 310 - 210 * fraction); }

Colour diverging(double fraction) {
  const double distance = std::abs(2 * fraction - 1);
  return oklab(0.97 - 0.52 * distance, 0.16 * distance, fraction < 0.5 ? 258 : 28);
}

}  // namespace whorl::io
