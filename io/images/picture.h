// A picture that compares fields with a model's reconstructions of them.
#pragma once

#include <whorl/core/shape.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

/// One channel of a plane, stored row by row, before and after a model.
struct Comparison {
  std::string name;
  Index height = 0;
  Index width = 0;
  std::vector<float> input;
  std::vector<float> reconstruction;
};

/// Writes a picture with a row for each channel: the input and the reconstruction on one colour scale, then the
/// reconstruction minus the input. A plane's first row is drawn at the bottom. Values that are not finite are black.
///
/// A path that ends in .svg gets an SVG with titles and numbered colour bars. Any other gets a PNG, which has no
/// lettering. The result is a caption that names the panels and their scales; a PNG holds it as its description.
std::string write_comparison_picture(const std::filesystem::path& path, std::span<const Comparison> channels);

}  // namespace whorl::io
