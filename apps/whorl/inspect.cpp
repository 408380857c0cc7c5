#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/fields.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/data/findings.h>
#include <whorl/workflows/support/output.h>

#include <nlohmann/json.hpp>
#include <set>

namespace whorl::app {
namespace {

using io::detail::Array;
using io::detail::format_shape;
using io::detail::Listing;

constexpr std::size_t most_shown = 40;

/// "float32, axes tyx, gzip in chunks of (10, 60, 114)"
std::string remarks_on(const Array& array) {
  if (!array.defect.empty()) return "cannot be read: " + array.defect;
  std::string text = array.type.name();
  if (!array.axes.empty()) text += ", axes " + array.axes;
  if (!array.filters.empty()) text += fmt::format(", {} in chunks of {}", array.filters, format_shape(array.chunk));
  if (array.is_packed()) text += fmt::format(", times {:g} plus {:g}", array.scale, array.offset);
  if (!array.fill_values.empty()) text += fmt::format(", fill value {:g}", array.fill_values.front());
  if (array.storage == io::detail::Storage::flexi) text += ", interpolated";
  return array.soft_link ? text + ", a link" : text;
}

void print_tree(const Listing& file, std::size_t files) {
  fmt::print("{}{}\n", file.file, files > 1 ? fmt::format(", the first of {} files", files) : "");
  for (const Array& array : std::span(file.arrays).first(std::min(file.arrays.size(), most_shown))) {
    fmt::print("  {:<30} {:<24} {}\n", array.path, array.shape.empty() ? "" : format_shape(array.shape),
               remarks_on(array));
  }
  if (file.arrays.size() > most_shown)
    fmt::print("  and {} more, which --json lists\n", file.arrays.size() - most_shown);
  fmt::print("\n");
  std::fflush(stdout);  // before an error about it
}

Json to_json(const Listing& file, const io::Dataset& data, const Findings& findings) {
  Json json{{"samples", data.size()},
            {"shape", space_axes(data.smallest_extent(), data.dimensions())},
            {"sizes_differ", !data.has_one_extent()},
            {"fields", data.selection().fields},
            {"axes", data.selection().axes},
            {"files", files_of(data).size()},
            {"measured_samples", findings.samples}};
  for (std::size_t c = 0; c < findings.channels.size(); ++c) {
    const io::Moments& moments = findings.channels[c];
    json["channels"].push_back({{"name", data.channels()[c]},
                                {"mean", moments.mean},
                                {"std", moments.std()},
                                {"min", moments.min},
                                {"max", moments.max},
                                {"masked", findings.masked_share(c)}});
  }
  json["warnings"] = findings.warnings;
  for (const Array& array : file.arrays)
    json["tree"].push_back({{"path", array.path}, {"shape", array.shape}, {"remarks", remarks_on(array)}});
  return json;
}

void warn_of_left_out(const Listing& file, const io::Dataset& data, Findings& findings) {
  std::set<std::string> unread;
  for (const Array& array : file.arrays) {
    if (!array.axes.empty() && !array.ancillary && !array.soft_link && array.shape.size() > 1)
      unread.insert(array.path);
  }
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) unread.erase(field.array.path);
  }
  if (!unread.empty())
    findings.warnings.push_back(
        fmt::format("Left out for lack of an axis: {}. --fields can add them.", fmt::join(unread, ", ")));
}

void print_reading(const io::Dataset& data) {
  const io::Selection& selection = data.selection();
  fmt::print("{}\nRead with --fields {} --axes {}\n\n", describe(data), io::shell_word(to_string(selection.fields)),
             selection.axes);
  std::fflush(stdout);
}

void print_findings(const io::Dataset& data, const Findings& findings) {
  fmt::print("{:<16}{:>14}{:>14}{:>14}{:>14}\n", "channel", "mean", "std", "min", "max");
  for (std::size_t c = 0; c < findings.channels.size(); ++c) {
    const io::Moments& moments = findings.channels[c];
    fmt::print("{:<16}{:>14.6g}{:>14.6g}{:>14.6g}{:>14.6g}\n", data.channels()[c], moments.mean, moments.std(),
               moments.min, moments.max);
  }
  if (findings.samples < data.size())
    fmt::print("Measured on {} of the samples. --stats-samples sets how many.\n", findings.samples);
  if (!findings.warnings.empty()) fmt::print("\nWarning: {}\n", fmt::join(findings.warnings, "\nWarning: "));
}

}  // namespace

void inspect(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  io::Selection selection;
  std::optional<Index> samples;
  bool json = false;
  const Usage usage{.groups = {data_options(selection), {"Output", {stats_samples_option(samples), json_option(json)}}},
                    .required = {"data"},
                    .example = "whorl inspect --data jet.h5 --fields u,v --axes tyx"};
  if (!parse(invocation, usage)) return;
  const bool prints = world.is_root() && !json;

  Listings files = io::detail::without_parts(list_together(selection.paths, world));
  const Listing first = files.front();
  if (prints) print_tree(first, files.size());
  const io::Dataset data = world.agree_on([&] { return io::Dataset(selection, std::move(files)); });
  if (prints) print_reading(data);
  warn_of_overridden_axes(data, world);
  Findings findings = examine(data, samples.value_or(io::samples_worth_measuring(data)), world);
  if (selection.fields.empty()) warn_of_left_out(first, data, findings);
  if (prints) print_findings(data, findings);
  if (world.is_root() && json) fmt::print("{}", to_text(to_json(first, data, findings)));
}

}  // namespace whorl::app
