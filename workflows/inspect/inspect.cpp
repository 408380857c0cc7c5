#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/workflows/data/channel_survey.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/inspect/archive_summary.h>
#include <whorl/workflows/inspect/usages.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/extents.h>
#include <whorl/workflows/support/json.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace whorl::workflows {
namespace {

constexpr std::size_t most_shown = 40;

/// Returns text such as "float32, axes tyx, gzip in chunks of (10, 60, 114)".
std::string remarks_on(const io::detail::Array& array) {
  if (!array.defect.empty()) return "cannot be read: " + array.defect;
  std::string text = array.type.name();
  if (!array.axes.empty()) text += ", axes " + array.axes;
  if (!array.filters.empty())
    text += fmt::format(", {} in chunks of {}", array.filters, io::detail::format_shape(array.chunk));
  if (array.is_packed()) text += fmt::format(", times {:g} plus {:g}", array.scale, array.offset);
  if (!array.fill_values.empty()) text += fmt::format(", fill value {:g}", array.fill_values.front());
  if (std::isfinite(array.valid_min) || std::isfinite(array.valid_max))
    text += fmt::format(", valid from {:g} to {:g}", array.valid_min, array.valid_max);
  if (array.storage == io::detail::Storage::flexi) text += ", interpolated";
  return array.soft_link ? text + ", a link" : text;
}

std::string list_arrays(const io::detail::Listing& file, std::size_t files) {
  std::string text = fmt::format("{}{}\n", file.file, files > 1 ? fmt::format(", the first of {} files", files) : "");
  for (const io::detail::Array& array : std::span(file.arrays).first(std::min(file.arrays.size(), most_shown))) {
    text += fmt::format("  {:<30} {:<24} {}\n", array.path,
                        array.shape.empty() ? "" : io::detail::format_shape(array.shape), remarks_on(array));
  }
  if (file.arrays.size() > most_shown)
    text += fmt::format("  and {} more, which {} lists\n", file.arrays.size() - most_shown, "json"_option);
  Words scalars;
  for (const io::detail::Array& scalar : file.scalars) scalars.push_back(scalar.path);
  if (!scalars.empty()) text += fmt::format("  Single numbers: {}\n", io::detail::list_some(scalars, 8));
  return text + '\n';
}

Json inspection_json(const io::detail::Listing& file, const io::Dataset& data, const ChannelSurvey& survey) {
  Json json{{"samples", data.size()},
            {"shape", space_axes(data.smallest_extent(), data.dimensions())},
            {"sizes_differ", !data.has_one_extent()},
            {"fields", data.selection().fields},
            {"axes", data.selection().axes},
            {"files", files_of(data).size()},
            {"measured_samples", survey.samples}};
  for (std::size_t c = 0; c < survey.channels.size(); ++c) {
    const io::Moments& moments = survey.channels[c];
    json["channels"].push_back({{"name", data.channels()[c]},
                                {"mean", moments.mean},
                                {"std", moments.std()},
                                {"min", moments.min},
                                {"max", moments.max},
                                {"masked", survey.masked_share(c)}});
  }
  json["warnings"] = survey.warnings;
  for (const io::detail::Array& array : file.arrays)
    json["tree"].push_back({{"path", array.path}, {"shape", array.shape}, {"remarks", remarks_on(array)}});
  return json;
}

void warn_of_left_out(const io::detail::Listing& file, const io::Dataset& data, ChannelSurvey& survey) {
  std::set<std::string> unread;
  for (const io::detail::Array& array : file.arrays) {
    if (!array.axes.empty() && !array.ancillary && !array.soft_link && array.shape.size() > 1)
      unread.insert(array.path);
  }
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) unread.erase(field.array.path);
  }
  if (!unread.empty())
    survey.warnings.push_back(
        fmt::format("Left out for lack of an axis: {}. {} can add them.", fmt::join(unread, ", "), "fields"_option));
}

std::string describe_reading(const io::Dataset& data) {
  const io::Selection& selection = data.selection();
  return fmt::format("{}\nRead with {} {} {} {}\n\n", describe(data), "fields"_option,
                     io::shell_word(to_string(selection.fields)), "axes"_option, selection.axes);
}

std::string statistics_table(const InspectResult& result) {
  std::string text = fmt::format("{:<16}{:>14}{:>14}{:>14}{:>14}\n", "channel", "mean", "std", "min", "max");
  for (const InspectResult::Channel& channel : result.channels) {
    const io::Moments& moments = channel.moments;
    text += fmt::format("{:<16}{:>14.6g}{:>14.6g}{:>14.6g}{:>14.6g}\n", channel.name, moments.mean, moments.std(),
                        moments.min, moments.max);
  }
  if (result.measured_samples < result.samples) {
    text += fmt::format("Measured on {} of the samples. {} sets how many.\n", result.measured_samples,
                        "stats-samples"_option);
  }
  if (!result.warnings.empty()) text += fmt::format("\nWarning: {}\n", fmt::join(result.warnings, "\nWarning: "));
  return text;
}

}  // namespace

Usage usage_of(InspectOptions& options) {
  return {.groups = {data_options(options.data),
                     {"Machine", {threads_option(options.threads)}},
                     {"Output", {stats_samples_option(options.stats_samples)}}},
          .required = {"data"}};
}

InspectResult inspect(const Context& context, const InspectOptions& options,
                      const std::function<void(const std::string&)>& show) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  const bool shows = show && world.is_root();

  const MachineScope scope(world, {.threads = options.threads});
  Listings files = list_together(options.data, world);
  Listings kept = world.agree_on([&] { return io::detail::DataFiles::of(files, options.data).kept; });
  const io::detail::Listing first = kept.front();
  const std::optional<ArchiveSummary> archive = world.agree_on([&] { return ArchiveSummary::of(kept); });
  const std::size_t count = std::exchange(kept, {}).size();
  if (archive && shows) show(archive->text());
  if (archive && (archive->is_bounded || archive->vrmse > 0) && options.data.fields.empty()) {
    return {.data = options.data,
            .samples = archive->samples,
            .shape = archive->shape,
            .json = to_text(Json{{"archive", archive->json()}})};
  }
  if (shows) show((archive ? "\n" : "") + list_arrays(first, count));
  const io::Dataset data = world.agree_on([&] { return io::Dataset(options.data, std::move(files)); });
  if (shows) show(describe_reading(data));
  warn_of_overridden_axes(data, context);
  ChannelSurvey survey =
      survey_channels(data, options.stats_samples.value_or(io::samples_worth_measuring(data)), world);
  survey.warnings.insert(survey.warnings.begin(), data.notes().begin(), data.notes().end());
  if (options.data.fields.empty()) warn_of_left_out(first, data, survey);

  Json json = inspection_json(first, data, survey);
  if (archive) json["archive"] = archive->json();
  InspectResult result{.data = data.selection(),
                       .samples = data.size(),
                       .measured_samples = survey.samples,
                       .shape = space_axes(data.smallest_extent(), data.dimensions()),
                       .warnings = survey.warnings,
                       .json = to_text(json)};
  for (std::size_t c = 0; c < survey.channels.size(); ++c)
    result.channels.push_back({data.channels()[c], survey.channels[c], survey.masked_share(c)});
  if (shows) show(statistics_table(result));
  return result;
}

}  // namespace whorl::workflows
