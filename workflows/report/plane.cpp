#include <fmt/ranges.h>
#include <whorl/io/images/colours.h>
#include <whorl/io/images/svg.h>
#include <whorl/workflows/report/plane.h>
#include <whorl/workflows/support/chart.h>
#include <whorl/workflows/support/figure_files.h>

namespace whorl::workflows {
namespace {

constexpr Index panel_width = 340;
constexpr Index panel_left = 62;
constexpr Index panel_top = 28;
constexpr Index panel_right = panel_left + panel_width;
constexpr double panel_middle = (panel_left + panel_right) / 2.0;
constexpr Index bar_height = 60;

std::string inline_svg(Index height, const std::string& body) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" font-size="12">{}</svg>)", panel_right + 28, height, body);
}

/// Returns a mark and a number at each round value from `low` to `high`, below a panel or else to its left.
std::string tick_marks(double low, double high, double bottom, std::optional<double> top = std::nullopt) {
  std::vector<double> ticks = round_ticks(low, high);
  std::erase_if(ticks, [&](double tick) { return tick < low || tick > high; });
  std::string marks;
  for (const double tick : ticks) {
    const double share = (tick - low) / (high - low);
    const double x = top ? panel_left : panel_left + share * panel_width;
    const double y = top ? std::lerp(bottom, *top, share) : bottom;
    const std::string number = fmt::format("{:.7g}", tick);
    marks += fmt::format(R"(<path d="M{:.1f} {:.1f}{}" stroke="#444"/>)", x, y, top ? "h-4" : "v4") +
             (top ? io::svg_text(x - 6, y + 4, number, "end") : io::svg_text(x, y + 16, number, "middle"));
  }
  return marks;
}

/// Small differences on a large centre would need many digits, so the ticks are about the centre. The pointed ends say
/// that a few values lie beyond them.
std::string bar_elements(const ColourScale& scale) {
  constexpr Index shades = 128;
  const double first = scale.is_one_sided ? 0.5 : 0;
  io::Canvas canvas(shades, 1);
  for (Index i = 0; i < shades; ++i)
    canvas.fill(i, 0, 1, 1, io::diverging(std::lerp(first, 1, static_cast<double>(i) / (shades - 1))));
  const auto point = [](Index x, int length, io::Colour colour) {
    return fmt::format(R"(<path d="M{} 22l{} 7l{} 7z" fill="#{:02x}"/>)", x, length, -length, fmt::join(colour, ""));
  };
  const std::string shift = scale.centre != 0 ? fmt::format(" {:+.7g}", -scale.centre) : "";
  return io::svg_text(panel_middle, 14, scale.label + shift, "middle") +
         io::svg_image(panel_left, 22, panel_width, 14, canvas) + point(panel_right, 10, io::diverging(1)) +
         (scale.is_one_sided ? "" : point(panel_left, -10, io::diverging(0))) +
         tick_marks(scale.is_one_sided ? 0 : -scale.limit, scale.limit, 36);
}

std::vector<double> sorted_finite(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  return values;
}

}  // namespace

ColourScale ColourScale::about_zero(std::string label, std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  values = sorted_finite(std::move(values));
  const double limit = values.empty() ? 0 : values[(values.size() - 1) * 998 / 1000];
  return {.label = std::move(label), .limit = limit > 0 ? limit : 1};
}

ColourScale ColourScale::for_values(std::string label, std::vector<double> values) {
  values = sorted_finite(std::move(values));
  const double low = values.empty() ? 0 : values[values.size() / 100];
  const double high = values.empty() ? 0 : values[values.size() * 99 / 100];
  const double centre = std::abs(low + high) > 2 * (high - low) ? (low + high) / 2 : 0;
  const bool is_one_sided = centre == 0 && !values.empty() && values.front() >= 0;
  for (double& value : values) value -= centre;
  ColourScale scale = about_zero(std::move(label), std::move(values));
  std::tie(scale.centre, scale.is_one_sided) = std::pair(centre, is_one_sided);
  return scale;
}

std::string ColourScale::bar() const { return inline_svg(bar_height, bar_elements(*this)); }

Plane::Side::Side(const Reconstructions& comparison, int axis, Index pixels) : label(comparison.axis_label(axis)) {
  const std::vector<double>& all = comparison.grid.positions[axis];
  std::tie(low, high) = std::pair(std::ranges::min(all), std::ranges::max(all));
  const Index count = comparison.grid.is_uniform(axis) ? std::min(pixels, std::ssize(all)) : pixels;
  for (Index pixel = 0; pixel < count; ++pixel) {
    const double at = std::lerp(low, high, static_cast<double>(pixel) / static_cast<double>(count - 1));
    cells.push_back(std::ranges::min_element(all, {}, [&](double x) { return std::abs(x - at); }) - all.begin());
    positions.push_back(all[cells.back()]);
  }
}

Plane::Plane(const Reconstructions& comparison) {
  const physics::Grid& grid = comparison.grid;
  std::vector<int> axes = grid.axes();
  const auto periodic = std::ranges::find_if(axes, [&](int axis) { return grid.geometry.periodic[axis]; });
  if (axes.size() == 3) axes.erase(periodic != axes.end() ? periodic : axes.begin());
  if (comparison.letters[axes.at(0)] == 'x') std::swap(axes[0], axes.at(1));
  const auto [up, across] = std::pair(axes[0], axes.at(1));
  const auto span = [&](int axis) { return std::abs(grid.positions[axis].back() - grid.positions[axis].front()); };
  height_ = std::lround(panel_width * std::clamp(span(up) / span(across), 0.3, 0.9));
  up_ = Side(comparison, up, height_);
  across_ = Side(comparison, across, panel_width);

  const Shape shape = Shape::of(1, comparison.truth().shape.space(), 1);
  Extent at = each_axis([&](int axis) { return shape.space()[axis] / 2; });
  if (const int cut = 3 - up - across; shape.space()[cut] > 1)
    place_ = fmt::format(" at {} = {:.4g}", comparison.letters[cut], grid.positions[cut][at[cut]]);
  for (const Index row : up_.cells) {
    for (const Index column : across_.cells) {
      at[up] = row;
      at[across] = column;
      cells_.push_back(shape.offset(0, at[0], at[1], at[2]));
    }
  }
}

std::vector<double> Plane::of(const physics::Fields& fields, Index channel, double offset) const {
  std::vector<double> values(cells_.size());
  std::ranges::transform(cells_, values.begin(),
                         [&](Index cell) { return fields.values[cell * fields.shape.c + channel] + offset; });
  return values;
}

std::string Plane::image(const std::vector<double>& values, const ColourScale& scale) const {
  const Index columns = std::ssize(across_.cells);
  const Index rows = std::ssize(up_.cells);
  io::Canvas canvas(columns, rows);
  for (Index i = 0; i < rows * columns; ++i) {
    const double share = 0.5 + (values[i] - scale.centre) / scale.limit / 2;
    canvas.fill(i % columns, rows - 1 - i / columns, 1, 1,
                std::isnan(share) ? io::Colour{90, 90, 90} : io::diverging(std::clamp(share, 0.0, 1.0)));
  }
  return io::svg_image(panel_left, panel_top, panel_width, height_, canvas);
}

std::string Plane::csv_rows(const std::vector<double>& values, const std::string& prefix) const {
  const std::size_t columns = across_.cells.size();
  std::string rows;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [row, column] = std::pair(i / columns, i % columns);
    const bool repeats = (row > 0 && up_.cells[row] == up_.cells[row - 1]) ||
                         (column > 0 && across_.cells[column] == across_.cells[column - 1]);
    if (!repeats)
      rows += fmt::format("{}{},{},{:.9g}\n", prefix, across_.positions[column], up_.positions[row], values[i]);
  }
  return rows;
}

std::string Plane::framed(const std::string& title, const std::string& images, const ColourScale& scale,
                          const std::function<std::string()>& rows) const {
  const auto bottom = static_cast<double>(panel_top + height_);
  std::string body = io::svg_text(panel_middle, panel_top - 9, title, "middle", R"( font-weight="bold")") + images;
  body += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#888"/>)", panel_left,
                      panel_top, panel_width, height_);
  body += tick_marks(across_.low, across_.high, bottom) + tick_marks(up_.low, up_.high, bottom, panel_top);
  body += io::svg_text(panel_middle, bottom + 33, across_.label, "middle") +
          io::svg_text(-(panel_top + bottom) / 2, 12, up_.label, "middle", R"svg( transform="rotate(-90)")svg");
  const Index height = panel_top + height_ + 40;
  FigureFiles::add([&] {
    const std::string with_bar =
        fmt::format(R"svg({}<g transform="translate(0 {})">{}</g>)svg", body, height, bar_elements(scale));
    return FigureFiles::Figure{
        .title = title,
        .svg = io::svg_document(panel_right + 28, static_cast<double>(height + bar_height), with_bar),
        .csv = rows()};
  });
  return inline_svg(height, body);
}

std::string Plane::picture(const std::string& title, const std::vector<double>& values,
                           const ColourScale& scale) const {
  return framed(title, image(values, scale), scale, [&] {
    return fmt::format("{},{},{}\n{}", csv_text(across_.label), csv_text(up_.label), csv_text(scale.label),
                       csv_rows(values));
  });
}

// SVG's own animation needs no script. A viewer without it shows the first frame.
std::string Plane::animation(const std::string& title, const std::vector<std::vector<double>>& frames,
                             const Words& captions, const ColourScale& scale) const {
  constexpr double seconds_for_a_frame = 0.15;
  const auto count = static_cast<double>(frames.size());
  std::string images;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    images +=
        fmt::format(R"(<g visibility="{}">{}{}<animate attributeName="visibility" values="hidden;visible;hidden" )"
                    R"(keyTimes="0;{:.5f};{:.5f}" calcMode="discrete" dur="{:.2f}s" repeatCount="indefinite"/></g>)",
                    i == 0 ? "visible" : "hidden", image(frames[i], scale),
                    io::svg_text(panel_right, panel_top - 9, captions[i], "end"), static_cast<double>(i) / count,
                    static_cast<double>(i + 1) / count, seconds_for_a_frame * count);
  }
  return framed(title, images, scale, [&] {
    std::string rows =
        fmt::format("frame,{},{},{}\n", csv_text(across_.label), csv_text(up_.label), csv_text(scale.label));
    for (std::size_t i = 0; i < frames.size(); ++i) rows += csv_rows(frames[i], csv_text(captions[i]) + ",");
    return rows;
  });
}

}  // namespace whorl::workflows
