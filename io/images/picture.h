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

/// Writes a PNG with a row for each channel: the input and the reconstruction on one colour scale, then the
/// reconstruction minus the input. A plane's first row is drawn at the bottom. Values that are not finite are black.
void write_comparison_picture(const std::filesystem::path& path, std::span<const Comparison> channels);

}  // namespace whorl::io
