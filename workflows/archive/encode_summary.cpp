#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/workflows/archive/encode_summary.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/support/error_json.h>
#include <whorl/workflows/support/text.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {

ArchiveTotals ArchiveTotals::of(const std::vector<FilePart>& files, std::size_t channels, const dist::Group& group) {
  ArchiveTotals totals{.bounds = std::vector<double>(channels)};
  group.agree([&] {
    for (const FilePart& file : files) totals.add(Archive(file.name));
  });
  for (Index* sum : {&totals.bytes, &totals.model_bytes, &totals.metadata_bytes, &totals.files_with_latents,
                     &totals.files_of_version_1})
    *sum = static_cast<Index>(group.sum(static_cast<double>(*sum)));
  totals.widen_bounds(group.all_gather(totals.bounds));
  return totals;
}

void ArchiveTotals::add(const Archive& archive) {
  bytes += static_cast<Index>(std::filesystem::file_size(archive.file()));
  model_bytes += archive.model_bytes();
  metadata_bytes += archive.metadata_bytes();
  files_with_latents += archive.needs_model() ? 1 : 0;
  files_of_version_1 += archive.attribute(io::detail::version_attribute) == "1" ? 1 : 0;
  if (const std::optional<codec::CodedFile>& stream = archive.stream()) widen_bounds(stream->manifest().target.bounds);
}

void ArchiveTotals::widen_bounds(const std::vector<double>& others) {
  for (std::size_t i = 0; i < others.size(); ++i)
    bounds[i % bounds.size()] = std::max(bounds[i % bounds.size()], others[i]);
}

std::pair<Index, Index> field_bytes_of(const io::Dataset& data) {
  Index as_float = 0;
  Index as_stored = 0;
  for (const io::detail::Block& block : data.blocks()) {
    as_float += block.samples.count * volume(block.extent) * block.channels * Index{sizeof(float)};
    for (const io::detail::Field& field : block.fields)
      as_stored += io::detail::product(counts_of(field.selected())) * field.array.type.bytes;
  }
  return {as_float, as_stored};
}

std::string describe_sizes(const EncodeResult& result) {
  const auto over = [&](Index bytes) { return static_cast<double>(result.field_bytes) / static_cast<double>(bytes); };
  std::string text =
      fmt::format("The fields took {}, and the archive takes {}, which is {:.3g}:1",
                  host::format_bytes(result.field_bytes), host::format_bytes(result.bytes), over(result.bytes));
  if (std::abs(result.ratio / over(result.bytes) - 1) > 1e-3)
    text += fmt::format(", or {:.3g}:1 against float32", result.ratio);
  if (result.model_bytes == 0)
    return text + fmt::format(". Of that, metadata takes {}.", host::format_bytes(result.metadata_bytes));
  return text + fmt::format(". Of that, metadata takes {} and the model {}. Without the model it would be {:.3g}:1.",
                            host::format_bytes(result.metadata_bytes), host::format_bytes(result.model_bytes),
                            over(result.bytes - result.model_bytes));
}

void describe_contents(const ArchiveTotals& totals, const EncodeOptions& options, const Encoder& encoder,
                       const Words& channels, const Context& context) {
  if (encoder.error.is_bound())
    context.say(fmt::format("No value is off by more than {}.", format_bounds(totals.bounds, channels)));
  if (encoder.error.vrmse)
    context.say(fmt::format("The VRMSE is at most {}. A single value's error has no bound; {} sets one.",
                            *encoder.error.vrmse, "max-error"_option));
  if (totals.files_with_latents == 0 && encoder.can_use_model()) {
    context.say(options.no_embed_model ? "The model would have saved no bytes here, so it is not used."
                                       : "The model would not have paid for its bytes here, so it is not used.");
  } else if (totals.files_with_latents == 0) {
    if (encoder.model != nullptr)
      context.say(fmt::format("Only a model that was trained with {} can help with that, so this one is left out.",
                              "target-vrmse"_option));
  } else if (options.no_embed_model) {
    context.say(fmt::format("Decoding needs the model, which is left out, so keep a copy of {} as it is now.",
                            model_file_of(options.run)));
  }
  if (totals.files_of_version_1 > 0) {
    context.say(fmt::format("Warning: the folder has {} of version 1, which kept only the fields. {} writes them anew.",
                            count_of(totals.files_of_version_1, "finished file"), "overwrite"_option));
  }
}

void describe_loss(const std::optional<nn::Evaluation>& errors, const Words& channels, const Context& context) {
  context.say(fmt::format("The archive is lossy, and its error has no bound. {} sets one.", "max-error"_option));
  if (!errors) return;
  std::vector<double> largest;
  for (const nn::Errors& channel : errors->channels) largest.push_back(channel.max_error);
  const double vrmse = errors->overall.vrmse;
  context.say(fmt::format("Decoded values are off by up to {}{}.", format_bounds(largest, channels),
                          std::isnan(vrmse) ? "" : fmt::format(", and the VRMSE is {:.3g}", vrmse)));
  for (const std::string& remark : remarks_on_vrmse(errors_json(*errors, channels))) context.say(remark);
}

std::string json_of(const EncodeResult& result, const std::optional<nn::Evaluation>& errors, const Words& channels) {
  Json json{{"samples", result.samples},
            {"files_written", result.files_written},
            {"files_skipped", result.files_skipped},
            {"bytes", result.bytes},
            {"model_bytes", result.model_bytes},
            {"metadata_bytes", result.metadata_bytes},
            {"field_bytes", result.field_bytes},
            {"ratio", result.ratio}};
  if (result.vrmse) json["vrmse"] = *result.vrmse;
  if (result.max_error) json["max_error"] = *result.max_error;
  if (errors) json["channels"] = errors_json(*errors, channels)["channels"];
  json["left_out"] = result.left_out;
  return to_text(json);
}

}  // namespace whorl::workflows
