#include <whorl/core/check.h>
#include <whorl/io/images/canvas.h>
#include <whorl/io/images/colours.h>
#include <whorl/io/images/picture.h>
#include <whorl/io/images/svg.h>
#include <whorl/io/support/atomic_file.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace whorl::io {
namespace {

constexpr Index margin = 20;
constexpr Index line_height = 22;
constexpr Index bar_height = 12;
constexpr Index bar_gap = 6;
constexpr Index narrowest_column = 280;  // room for the numbers under a colour bar
constexpr Index thinnest_panel = 16;
constexpr Index enlarged_side = 400;
constexpr Index longest_side = 640;

struct Scale {
  Colour (*colours)(double fraction);
  double low;
  double high;

  Colour operator()(double value) const {
    if (!std::isfinite(value)) return {0, 0, 0};
    return colours(high > low ? (value - low) / (high - low) : 0.5);
  }

  /// Uses enough digits to tell the scale's ends apart, even for a pressure that varies little about its mean.
  std::string label(double value) const {
    const double offset = high > low ? std::max(std::abs(low), std::abs(high)) / (high - low) : 1;
    return fmt::format("{:.{}g}", value, std::clamp(3 + static_cast<int>(std::log10(offset)), 3, 9));
  }
};

Scale value_scale(const Comparison& channel) {
  float low = std::numeric_limits<float>::max();
  float high = std::numeric_limits<float>::lowest();
  for (const std::vector<float>* plane : {&channel.input, &channel.reconstruction}) {
    for (const float value : *plane) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  return low <= high ? Scale{sequential, low, high} : Scale{sequential, 0, 0};
}

Scale error_scale(const std::vector<float>& errors) {
  float largest = 0;
  for (const float error : errors) {
    if (std::isfinite(error)) largest = std::max(largest, std::abs(error));
  }
  return {diverging, largest > 0 ? -largest : 0, largest};
}

struct Size {
  Index width;
  Index height;
};

/// Small planes are enlarged by a whole factor, so that all cells are equally large.
Size panel_size(const Comparison& channel) {
  const Index side = std::max(channel.width, channel.height);
  const Index target = std::min(side * std::max<Index>(enlarged_side / side, 1), longest_side);
  return {std::max(channel.width * target / side, thinnest_panel),
          std::max(channel.height * target / side, thinnest_panel)};
}

Index row_height(const Comparison& channel) {
  return 2 * line_height + panel_size(channel).height + 2 * bar_gap + bar_height + margin;
}

/// The parts of a picture, laid out once for both formats.
struct PictureLayout {
  struct Image {
    Index left;
    Index top;
    Canvas canvas;
  };

  Index width = 0;
  Index height = 0;
  std::vector<Image> images;
  std::string labels;  ///< SVG text elements.
  std::string caption = "Each row is a channel. From the left, it shows the input, the reconstruction and the error.";

  void add_label(Index x, Index baseline, const std::string& text, const char* anchor) {
    labels += svg_text(static_cast<double>(x), static_cast<double>(baseline), text, anchor, R"( font-size="16")");
  }

  std::string to_svg() const {
    std::string elements;
    for (const auto& [left, top, canvas] : images)
      elements += svg_image(left, top, canvas.width(), canvas.height(), canvas) + '\n';
    return svg_document(static_cast<double>(width), static_cast<double>(height), elements + labels);
  }

  std::string to_png() const {
    Canvas whole(width, height);
    for (const auto& [left, top, canvas] : images) whole.paste(left, top, canvas);
    return whole.to_png(caption);
  }
};

Canvas draw_panel(const Comparison& channel, const std::vector<float>& plane, const Scale& scale) {
  const Size size = panel_size(channel);
  Canvas canvas(size.width, size.height);
  for (Index y = 0; y < size.height; ++y) {
    const Index row = channel.height - 1 - y * channel.height / size.height;
    for (Index x = 0; x < size.width; ++x)
      canvas.fill(x, y, 1, 1, scale(plane[row * channel.width + x * channel.width / size.width]));
  }
  return canvas;
}

void add_colour_bar(PictureLayout& layout, Index left, Index top, Index width, const Scale& scale) {
  Canvas bar(width, bar_height + bar_gap / 2);
  for (Index x = 0; x < width; ++x)
    bar.fill(x, 0, 1, bar_height, scale.colours(static_cast<double>(x) / static_cast<double>(width - 1)));
  constexpr std::array anchors{"start", "middle", "end"};
  for (const Index half : {0, 1, 2}) {
    const Index tick = (width - 1) * half / 2;
    bar.fill(tick, bar_height, 1, bar_gap / 2, {0, 0, 0});
    layout.add_label(left + tick, top + bar_height + line_height,
                     scale.label(std::lerp(scale.low, scale.high, static_cast<double>(half) / 2)), anchors[half]);
  }
  layout.images.push_back({left, top, std::move(bar)});
}

void add_row(PictureLayout& layout, Index column_width, const Comparison& channel) {
  std::vector<float> error(channel.input.size());
  std::ranges::transform(channel.reconstruction, channel.input, error.begin(), std::minus{});
  const Scale values = value_scale(channel);
  const Scale errors = error_scale(error);

  const Index top = layout.height + line_height;
  const std::string prefix = channel.name.empty() ? "" : channel.name + ": ";
  const auto left = [&](Index column) { return margin + column * (column_width + margin); };
  const auto add_column = [&](Index column, const char* heading, const std::vector<float>& plane, const Scale& scale) {
    // Only the first title has the channel's name, which may be long.
    layout.add_label(left(column), top - bar_gap, column == 0 ? prefix + heading : heading, "start");
    layout.images.push_back({left(column), top, draw_panel(channel, plane, scale)});
  };
  add_column(0, "input", channel.input, values);
  add_column(1, "reconstruction", channel.reconstruction, values);
  add_column(2, "error", error, errors);

  const Index bar_top = top + panel_size(channel).height + bar_gap;
  add_colour_bar(layout, left(0), bar_top, 2 * column_width + margin, values);
  add_colour_bar(layout, left(2), bar_top, column_width, errors);
  layout.caption += fmt::format("\n  {}values from {} (violet) to {} (yellow), errors from {} (blue) to {} (red)",
                                prefix, values.label(values.low), values.label(values.high), errors.label(errors.low),
                                errors.label(errors.high));
  layout.height += row_height(channel);
}

}  // namespace

std::string write_comparison_picture(const std::filesystem::path& path, std::span<const Comparison> channels) {
  require(!channels.empty(), "The picture {} needs at least one channel.", path.string());
  Index column_width = narrowest_column;
  for (const Comparison& channel : channels) {
    const Index cells = channel.height * channel.width;
    require(channel.height > 0 && channel.width > 0 && std::ssize(channel.input) == cells &&
                std::ssize(channel.reconstruction) == cells,
            "Cannot draw '{}' as {} x {} cells: its input has {} values and its reconstruction {}.", channel.name,
            channel.height, channel.width, channel.input.size(), channel.reconstruction.size());
    column_width = std::max(column_width, panel_size(channel).width);
  }

  PictureLayout layout{.width = 3 * column_width + 4 * margin, .height = margin};
  for (const Comparison& channel : channels) add_row(layout, column_width, channel);
  write_atomically(path, path.extension() == ".svg" ? layout.to_svg() : layout.to_png());
  return layout.caption;
}

}  // namespace whorl::io
