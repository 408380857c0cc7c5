#include <fmt/format.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/plane.h>
#include <whorl/workflows/report/slices.h>

namespace whorl::workflows {

std::string draw_line(const Reconstructions& comparison, Index channel, const std::string& title) {
  const int axis = comparison.grid.axes().empty() ? 2 : comparison.grid.axes().front();
  Chart values{
      .title = title, .x = {.label = comparison.axis_label(axis)}, .y = {.label = comparison.channel_label(channel)}};
  for (const auto& [name, fields] : comparison.views) {
    Chart::Line& line =
        values.lines.emplace_back(Chart::Line{.name = label_of(name), .x = comparison.grid.positions[axis]});
    for (Index i = 0; i < comparison.grid.length(axis); ++i)
      line.y.push_back(fields.values[i * fields.shape.c + channel] + comparison.offsets[channel]);
  }
  return html::in_a_grid({values});
}

std::string draw_slices(const Reconstructions& comparison, Index channel, const std::string& what) {
  const std::string name = what + comparison.channels[channel];
  if (comparison.grid.axes().size() < 2) return draw_line(comparison, channel, name);
  const Plane plane(comparison);
  const std::string label = comparison.channel_label(channel);
  const std::vector<double> truth = plane.of(comparison.truth(), channel, comparison.offsets[channel]);
  ColourScale scale = ColourScale::for_values(label, truth);

  std::string fields;
  std::map<std::string, std::vector<double>> errors;
  ColourScale own_scale{.label = "The error, on a scale of its own", .limit = 0};
  for (const auto& [view, all] : comparison.views) {
    const std::vector<double> values = plane.of(all, channel, comparison.offsets[channel]);
    fields += plane.picture(fmt::format("{}: {}", name, label_of(view)), values, scale);
    if (view == "data") continue;
    std::ranges::transform(values, truth, std::back_inserter(errors[view]), std::minus());
    own_scale.limit = std::max(own_scale.limit, ColourScale::about_zero("", errors[view]).limit);
  }

  scale.label =
      fmt::format("{}{}, and its error", label, scale.centre != 0 ? fmt::format(" {:+.7g}", -scale.centre) : "");
  std::tie(scale.centre, scale.is_one_sided) = std::pair(0, false);
  std::string on_one_scale = scale.bar();
  std::string magnified = own_scale.bar();
  scale.label = own_scale.label = "error of " + label;
  for (const auto& [view, error] : errors) {
    on_one_scale += plane.picture(fmt::format("{}: {} minus data", name, label_of(view)), error, scale);
    magnified += plane.picture(fmt::format("{}: {} minus data, magnified", name, label_of(view)), error, own_scale);
  }
  return fmt::format("<h3>{}</h3><div class=\"slices\">{}{}{}</div>\n", io::escaped(name + plane.place()), fields,
                     on_one_scale, magnified);
}

}  // namespace whorl::workflows
