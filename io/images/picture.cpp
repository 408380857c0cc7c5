#include <whorl/core/check.h>
#include <whorl/io/images/canvas.h>
#include <whorl/io/images/colours.h>
#include <whorl/io/images/picture.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace whorl::io {
namespace {

constexpr Index margin = 20;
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

  /// With enough digits to tell the ends apart, as for a pressure that varies little about its mean.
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
  return 2 * Canvas::line_height + panel_size(channel).height + 2 * bar_gap + bar_height + margin;
}

void draw_panel(Canvas& canvas, Index left, Index top, const Comparison& channel, const std::vector<float>& plane,
                const Scale& scale) {
  const Size size = panel_size(channel);
  for (Index y = 0; y < size.height; ++y) {
    const Index row = channel.height - 1 - y * channel.height / size.height;
    for (Index x = 0; x < size.width; ++x) {
      canvas.fill(left + x, top + y, 1, 1, scale(plane[row * channel.width + x * channel.width / size.width]));
    }
  }
}

void draw_bar(Canvas& canvas, Index left, Index top, Index width, const Scale& scale) {
  for (Index x = 0; x < width; ++x) {
    canvas.fill(left + x, top, 1, bar_height, scale.colours(static_cast<double>(x) / static_cast<double>(width - 1)));
  }
  for (const Index half : {0, 1, 2}) {
    const std::string label = scale.label(std::lerp(scale.low, scale.high, static_cast<double>(half) / 2));
    const Index room = width - std::ssize(label) * Canvas::letter_width;
    canvas.fill(left + (width - 1) * half / 2, top + bar_height, 1, bar_gap / 2, {0, 0, 0});
    canvas.write(left + room * half / 2, top + bar_height + bar_gap, label);
  }
}

/// Shortens a long name from the front, since the names of nested data sets differ at their ends.
std::string title(const std::string& name, const std::string& column, Index width) {
  const std::string text = name.empty() ? column : name + ": " + column;
  const std::size_t room = width / Canvas::letter_width;
  return text.size() <= room ? text : ".." + text.substr(text.size() - room + 2);
}

void draw_row(Canvas& canvas, Index top, Index column_width, const Comparison& channel) {
  std::vector<float> error(channel.input.size());
  std::ranges::transform(channel.reconstruction, channel.input, error.begin(), std::minus{});
  const Scale values = value_scale(channel);
  const Scale errors = error_scale(error);

  const auto left = [&](Index column) { return margin + column * (column_width + margin); };
  const auto draw_column = [&](Index column, const char* heading, const std::vector<float>& plane, const Scale& scale) {
    canvas.write(left(column), top, title(channel.name, heading, column_width));
    draw_panel(canvas, left(column), top + Canvas::line_height, channel, plane, scale);
  };
  draw_column(0, "input", channel.input, values);
  draw_column(1, "reconstruction", channel.reconstruction, values);
  draw_column(2, "error", error, errors);

  const Index bar_top = top + Canvas::line_height + panel_size(channel).height + bar_gap;
  draw_bar(canvas, left(0), bar_top, 2 * column_width + margin, values);
  draw_bar(canvas, left(2), bar_top, column_width, errors);
}

}  // namespace

void write_comparison_picture(const std::filesystem::path& path, std::span<const Comparison> channels) {
  require(!channels.empty(), "The picture {} needs at least one channel.", path.string());
  Index column_width = narrowest_column;
  Index height = margin;
  for (const Comparison& channel : channels) {
    const Index cells = channel.height * channel.width;
    require(channel.height > 0 && channel.width > 0 && std::ssize(channel.input) == cells &&
                std::ssize(channel.reconstruction) == cells,
            "Cannot draw '{}' as {} x {} cells: its input has {} values and its reconstruction {}.", channel.name,
            channel.height, channel.width, channel.input.size(), channel.reconstruction.size());
    column_width = std::max(column_width, panel_size(channel).width);
    height += row_height(channel);
  }

  Canvas canvas(3 * column_width + 4 * margin, height);
  Index top = margin;
  for (const Comparison& channel : channels) {
    draw_row(canvas, top, column_width, channel);
    top += row_height(channel);
  }
  canvas.save_png(path);
}

}  // namespace whorl::io
