#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/fields.h>
#include <whorl/workflows/inspect/archive_summary.h>
#include <whorl/workflows/support/extents.h>
#include <whorl/workflows/support/text.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

const io::detail::Array* array_named(const io::detail::Listing& file, const std::string& name) {
  const auto found = std::ranges::find(file.arrays, "/" + name, &io::detail::Array::path);
  return found != file.arrays.end() && !found->shape.empty() ? &*found : nullptr;
}

bool is_archive(const io::detail::Listing& file) {
  if (array_named(file, "coded") != nullptr) return codec::CodedFile::open(file.file).has_value();
  if (array_named(file, latent_data_set) == nullptr) return false;
  const codec::Texts attributes = io::read_text_attributes(file.file);
  return attributes.contains("model") && attributes.contains("field_shape");
}

void read_shape_and_channels(const Archive& archive, ArchiveSummary& summary) {
  const std::optional<codec::CodedFile>& stream = archive.stream();
  codec::Texts notes = stream ? stream->manifest().notes : io::read_text_attributes(archive.file());
  try {
    // Latents that a user wrote may not name their channels.
    if (notes.contains("field_channels")) Json::parse(notes["field_channels"]).get_to(summary.channels);
    if (!stream) Json::parse("[" + notes["field_shape"] + "]").get_to(summary.shape);
  } catch (const Json::exception&) {
    fail<InputError>("{} is damaged: its 'field_channels' or 'field_shape' cannot be read.", archive.file());
  }
  if (stream)
    summary.shape =
        space_axes(stream->manifest().grid.field, std::clamp(static_cast<int>(notes["space_axes"].size()), 1, 3));
}

std::string describe_model_of(const ArchiveSummary& summary) {
  if (!summary.needs_model) return "not needed";
  if (summary.holds_model) return "included";
  if (summary.model_file.empty()) return "not included, so decode needs the run";
  return fmt::format("not included, but stored as {} at the top of the folder", summary.model_file);
}

}  // namespace

std::optional<ArchiveSummary> ArchiveSummary::of(const Listings& files) {
  if (!std::ranges::all_of(files, is_archive)) return std::nullopt;
  ArchiveSummary summary;
  RecordedOmissions omissions;
  bool lacks_model = false;
  bool has_latents = false;
  ProgressMeter meter("Opening archives", std::ssize(files));
  for (const io::detail::Listing& file : files) {
    const Archive archive(file.file);
    if (summary.archives.empty()) read_shape_and_channels(archive, summary);
    summary.archives.push_back(file.file);
    if (const std::optional<codec::CodedFile>& stream = archive.stream()) {
      summary.samples += stream->manifest().grid.samples();
      summary.vrmse = std::max(summary.vrmse, stream->manifest().target.vrmse);
      const std::vector<double>& bounds = stream->manifest().target.bounds;
      summary.bounds.resize(std::max(summary.bounds.size(), bounds.size()));
      for (std::size_t c = 0; c < bounds.size(); ++c) summary.bounds[c] = std::max(summary.bounds[c], bounds[c]);
    } else if (const io::detail::Array* latent = array_named(file, latent_data_set)) {
      has_latents = true;
      summary.samples += latent->shape.front();
    }
    summary.needs_model |= archive.needs_model();
    if (archive.needs_model() && archive.embedded_model().empty()) {
      lacks_model = true;
      summary.model_file = archive.attribute(model_file_attribute);
    }
    const std::optional<io::detail::SourceFiles> sources = archive.sources();
    if (sources)
      std::ranges::transform(sources->files, std::back_inserter(summary.source_files), &io::detail::SourceFile::name);
    omissions.add(archive, sources);
    meter.advance();
  }
  summary.is_bounded = !has_latents && summary.vrmse == 0;
  if (has_latents) summary.vrmse = 0;
  if (!summary.is_bounded) summary.bounds.clear();
  summary.holds_model = summary.needs_model && !lacks_model;
  summary.left_out = omissions.gather({});
  return summary;
}

std::string ArchiveSummary::text() const {
  std::string lines = archives.front();
  if (archives.size() > 1) lines += " and " + count_of(std::ssize(archives) - 1, "other file");
  const char* unbounded = vrmse > 0 ? "an archive with a mean error" : "an archive of plain latents";
  lines += fmt::format(": {}\n", is_bounded ? "a bounded archive" : unbounded);
  const auto add = [&](const char* name, const std::string& value) {
    lines += fmt::format("  {:<14} {}\n", name, value);
  };
  const std::span shown = std::span(source_files).first(std::min<std::size_t>(source_files.size(), 10));
  std::string names = fmt::to_string(fmt::join(shown, ", "));
  if (shown.size() < source_files.size()) names += fmt::format(" and {} more", source_files.size() - shown.size());
  const bool has_record = !source_files.empty();
  add("Source files", has_record ? names : "not recorded");
  add("Samples", fmt::format("{} of {}", samples, fmt::join(shape, " x ")));
  if (!channels.empty()) add("Channels", fmt::to_string(fmt::join(channels, ", ")));
  add("Error bounds", is_bounded ? fmt::to_string(fmt::join(bounds, ", ")) : "none");
  if (vrmse > 0) add("VRMSE", fmt::format("at most {}", vrmse));
  add("Model", describe_model_of(*this));
  const char* if_empty = has_record ? "nothing" : "not recorded";
  add("Left out", left_out.all.empty() ? if_empty : left_out.brief);
  return lines;
}

Json ArchiveSummary::json() const {
  const char* unbounded = vrmse > 0 ? "vrmse" : "latents";
  return {{"kind", is_bounded ? "bounded" : unbounded},
          {"source_files", source_files},
          {"samples", samples},
          {"shape", shape},
          {"channels", channels},
          {"bounds", bounds},
          {"target_vrmse", vrmse > 0 ? Json(vrmse) : Json()},
          {"needs_model", needs_model},
          {"holds_model", holds_model},
          {"model_file", model_file},
          {"left_out", left_out.all}};
}

}  // namespace whorl::workflows
