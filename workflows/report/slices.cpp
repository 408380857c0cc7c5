#include <fmt/format.h>
#include <whorl/io/images/colours.h>
#include <whorl/io/images/svg.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/slices.h>
#include <whorl/workflows/support/chart.h>

namespace whorl::workflows {
namespace {

constexpr Index panel_width = 340;
constexpr Index left = 62;
constexpr Index top = 28;
constexpr Index right = left + panel_width;

std::string svg(Index height, const std::string& body) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" font-size="12">{}</svg>)", right + 28, height, body);
}

/// The horizontal or the vertical axis of a picture.
struct Side {
  Side(const Reconstructions& comparison, int axis, Index pixels) : label(axis_label(comparison, axis)) {
    const std::vector<double>& positions = comparison.grid.positions[axis];
    const auto [lowest, highest] = std::ranges::minmax(positions);
    low = lowest;
    high = highest;
    const Index count = comparison.grid.is_uniform(axis) ? std::min(pixels, std::ssize(positions)) : pixels;
    for (Index pixel = 0; pixel < count; ++pixel) {
      const double at = std::lerp(low, high, static_cast<double>(pixel) / static_cast<double>(count - 1));
      cells.push_back(std::ranges::min_element(positions, {}, [&](double x) { return std::abs(x - at); }) -
                      positions.begin());
    }
  }

  std::string label;
  double low;
  double high;
  std::vector<Index> cells;  ///< The cell that each pixel shows, so that a stretched grid is drawn to scale.
};

class Slice {
 public:
  Slice(const Reconstructions& comparison, Index channel, int up, int across)
      : height_(height_for(comparison.grid, up, across)),
        up_(comparison, up, height_),
        across_(comparison, across, panel_width) {
    const Shape& shape = comparison.truth().shape;
    Extent at = each_axis([&](int axis) { return shape.space()[axis] / 2; });
    if (const int cut = 3 - up - across; shape.space()[cut] > 1)
      place_ = fmt::format(" at {} = {:.4g}", comparison.letters[cut], comparison.grid.positions[cut][at[cut]]);
    for (const Index row : up_.cells) {
      for (const Index column : across_.cells) {
        at[up] = row;
        at[across] = column;
        indices_.push_back(shape.offset(0, at[0], at[1], at[2]) + channel);
      }
    }
  }

  const std::string& place() const { return place_; }

  std::vector<double> of(const physics::Fields& fields) const {
    std::vector<double> values(indices_.size());
    std::ranges::transform(indices_, values.begin(), [&](Index i) { return fields.values[i]; });
    return values;
  }

  std::string panel(const std::string& title, const std::vector<double>& values, double limit) const {
    const Index columns = std::ssize(across_.cells);
    const Index rows = std::ssize(up_.cells);
    io::Canvas canvas(columns, rows);
    for (Index i = 0; i < rows * columns; ++i) {
      const io::Colour colour = std::isnan(values[i])
                                    ? io::Colour{90, 90, 90}
                                    : io::diverging(std::clamp(0.5 + values[i] / limit / 2, 0.0, 1.0));
      canvas.fill(i % columns, rows - 1 - i / columns, 1, 1, colour);
    }
    const auto bottom = static_cast<double>(top + height_);
    std::string body = io::svg_text((left + right) / 2.0, top - 9, title, "middle", R"( font-weight="bold")") +
                       io::svg_image(left, top, panel_width, height_, canvas);
    body += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#888"/>)", left, top,
                        panel_width, height_);
    for (const double share : {0.0, 0.5, 1.0}) {
      body += io::svg_text(left + share * panel_width, bottom + 15,
                           fmt::format("{:.4g}", std::lerp(across_.low, across_.high, share)), "middle");
      body += io::svg_text(left - 5, std::lerp(bottom, top + 8, share),
                           fmt::format("{:.4g}", std::lerp(up_.low, up_.high, share)), "end");
    }
    return svg(top + height_ + 40,
               body + io::svg_text((left + right) / 2.0, bottom + 32, across_.label, "middle") +
                   io::svg_text(-(top + bottom) / 2, 12, up_.label, "middle", R"svg( transform="rotate(-90)")svg"));
  }

 private:
  static Index height_for(const physics::Grid& grid, int up, int across) {
    const auto span = [&](int axis) { return std::abs(grid.positions[axis].back() - grid.positions[axis].front()); };
    return std::lround(panel_width * std::clamp(span(up) / span(across), 0.3, 0.9));
  }

  Index height_;
  Side up_;
  Side across_;
  std::string place_;
  std::vector<Index> indices_;
};

std::string colour_bar(const std::string& title, double limit) {
  constexpr Index shades = 128;
  io::Canvas canvas(shades, 1);
  for (Index i = 0; i < shades; ++i) canvas.fill(i, 0, 1, 1, io::diverging(static_cast<double>(i) / (shades - 1)));
  std::string body =
      io::svg_text((left + right) / 2.0, 14, title, "middle") + io::svg_image(left, 22, panel_width, 14, canvas);
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0})
    body +=
        io::svg_text(left + share * panel_width, 52, fmt::format("{:.3g}", std::lerp(-limit, limit, share)), "middle");
  return svg(60, body);
}

/// Returns a magnitude that only a few values exceed, so that an outlier does not wash the picture out.
double colour_limit(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  for (double& value : values) value = std::abs(value);
  std::ranges::sort(values);
  const double limit = values.empty() ? 0 : values[(values.size() - 1) * 998 / 1000];
  return limit > 0 ? limit : 1;
}

/// Returns the middle of the colour scale: zero, unless the values lie far from zero, as a pressure may.
double centre_of(std::vector<double> values, double offset) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return 0;
  std::ranges::sort(values);
  const double low = values[values.size() / 100] + offset;
  const double high = values[values.size() * 99 / 100] + offset;
  return std::abs(low + high) > 2 * (high - low) ? (low + high) / 2 : 0;
}

std::string draw_line(const Reconstructions& comparison, Index channel, int axis) {
  Chart values{.title = comparison.channels[channel],
               .x = {.label = axis_label(comparison, axis)},
               .y = {.label = comparison.channels[channel]}};
  for (const auto& [name, fields] : comparison.views) {
    Chart::Line& line =
        values.lines.emplace_back(Chart::Line{.name = label_of(name), .x = comparison.grid.positions[axis]});
    for (Index i = 0; i < comparison.grid.length(axis); ++i)
      line.y.push_back(fields.values[i * fields.shape.c + channel] + comparison.offsets[channel]);
  }
  return to_svg({values});
}

}  // namespace

std::string axis_label(const Reconstructions& comparison, int axis) {
  return fmt::format("{}{}", comparison.letters[axis], comparison.has_coordinates[axis] ? "" : " (cells)");
}

std::string draw_slices(const Reconstructions& comparison, Index channel) {
  std::vector<int> axes = comparison.grid.axes();
  if (axes.size() < 2)
    return fmt::format("<div class=\"charts\">{}</div>\n", draw_line(comparison, channel, axes.empty() ? 2 : axes[0]));
  const auto is_periodic = [&](int axis) { return comparison.grid.geometry.periodic[axis]; };
  const auto cut = std::ranges::find_if(axes, is_periodic);
  if (axes.size() == 3) axes.erase(cut != axes.end() ? cut : axes.begin());
  if (comparison.letters[axes[0]] == 'x') std::swap(axes[0], axes[1]);
  const Slice slice(comparison, channel, axes[0], axes[1]);

  const std::string& name = comparison.channels[channel];
  const std::vector<double> truth = slice.of(comparison.truth());
  const double centre = centre_of(truth, comparison.offsets[channel]);
  const auto about_centre = [&](std::vector<double> values) {
    for (double& value : values) value += comparison.offsets[channel] - centre;
    return values;
  };
  const double limit = colour_limit(about_centre(truth));
  std::string fields;
  std::map<std::string, std::vector<double>> errors;
  double error_limit = 0;
  for (const auto& [view, values] : comparison.views) {
    fields += slice.panel(fmt::format("{}: {}", name, label_of(view)), about_centre(slice.of(values)), limit);
    if (view == "data") continue;
    std::ranges::transform(slice.of(values), truth, std::back_inserter(errors[view]), std::minus());
    error_limit = std::max(error_limit, colour_limit(errors[view]));
  }

  std::string on_one_scale =
      colour_bar(fmt::format("{}{}, and its error", name, centre != 0 ? fmt::format(" {:+.7g}", -centre) : ""), limit);
  std::string magnified = colour_bar("The error, on a scale of its own", error_limit);
  for (const auto& [view, error] : errors) {
    on_one_scale += slice.panel(fmt::format("{} minus data", label_of(view)), error, limit);
    magnified += slice.panel(fmt::format("{} minus data, magnified", label_of(view)), error, error_limit);
  }
  return fmt::format("<h3>{}</h3><div class=\"slices\">{}{}{}</div>\n", io::escaped(name + slice.place()), fields,
                     on_one_scale, magnified);
}

}  // namespace whorl::workflows
