#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/archive/restore.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <charconv>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

/// Parses "A:B", as in Python, or one sample's number.
Range choose_samples(const std::string& text, Index total) {
  const auto position = [&](std::string_view word, Index if_empty) {
    if (word.empty()) return if_empty;
    Index number = 0;
    const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    require(error == std::errc() && stop == word.data() + word.size(), "{} must be like 10:20, not '{}'.",
            "samples"_option, text);
    return number < 0 ? number + total : number;
  };
  const std::size_t colon = text.find(':');
  const Index first = position(text.substr(0, colon), 0);
  const bool single = colon == std::string::npos;
  const Index end = single ? std::min(first, total) + 1 : position(text.substr(colon + 1), total);
  require(first >= 0 && first < end && end <= total, "{} {} is not a part of the file's samples, which are 0:{}.",
          "samples"_option, text, total);
  return {.first = first, .count = end - first};
}

/// Writes /fields, and the .xdmf that describes it.
DecodeResult decode_to_file(const Context& context, const DecodeOptions& options, ModelFinder& models, Device device) {
  const dist::World& world = context.world;
  const std::string& out = options.out;
  require(!std::filesystem::is_directory(options.input), "{} is a folder, so {} must be one too.", options.input,
          "out"_option);
  require(!io::detail::is_glob(options.input), "{} is a glob, so {} must be a folder.", options.input, "out"_option);
  const Archive archive = world.agree_on([&] { return Archive(options.input); });
  const nn::TrainedModel* model = world.agree_on([&] { return models.find(archive); });
  for (const std::string& warning : models.warnings()) context.say(warning);
  const EncodedFile file = world.agree_on([&] { return EncodedFile(archive, model); });
  const Range chosen = choose_samples(options.samples, file.fields().n);
  const std::optional<Extent> tile =
      model != nullptr ? tile_for(model->network->architecture().dimensions, options.tile) : std::nullopt;
  const std::string xdmf_path = io::XdmfFile::path_for(out);
  require(xdmf_path != out, "{} names the HDF5 file, such as restored.h5. The .xdmf is written beside it.",
          "out"_option);

  const Origin& origin = file.origin();
  std::unique_ptr<io::FieldWriter> writer;
  std::unique_ptr<io::XdmfFile> xdmf;
  RecordedOmissions omissions;
  world.on_root([&] {
    omissions.add(archive);
    for (const std::string& output : {out, xdmf_path})
      require_free(output, options.overwrite, {model_file_of(options.run), options.input});
    const io::XdmfFields fields{.file = out,
                                .shape = file.fields().with_samples(chosen.count),
                                .letters = origin.letters,
                                .coordinates = origin.coordinates,
                                .channels = origin.channels,
                                .times = file.times(chosen),
                                .first_number = chosen.first,
                                .type = file.field_type()};
    io::Attachments coordinates = io::Attachments::of(origin.coordinates, origin.letters);
    coordinates.points = io::MeshPoints::if_needed(fields.shape.space(), origin.letters, origin.coordinates);
    if (!fields.times.empty()) coordinates.numbers["t"] = fields.times;
    writer = std::make_unique<io::FieldWriter>(out, "fields", fields.shape, origin.letters,
                                               channel_attributes(origin.channels), coordinates,
                                               io::FieldFileOptions{.type = fields.type});
    xdmf = std::make_unique<io::XdmfFile>(fields);
  });
  file.decode(chosen, {.device = device, .group = world, .tile = tile}, writer.get());
  world.on_root([&] {
    xdmf->commit();
    for (const std::string& note : xdmf->notes())
      context.say(fmt::format("Note: {} {} decodes a part of the samples.", note, "samples"_option));
  });
  const Words left_out = omissions.announce(context);
  context.say(fmt::format("Decoded {} into {}.", count_of(chosen.count, "sample"), out));
  return {.samples = chosen.count, .files_written = 1, .left_out = left_out};
}

DecodeResult with_json(DecodeResult result) {
  result.json = to_text(Json{{"samples", result.samples},
                             {"files_written", result.files_written},
                             {"files_skipped", result.files_skipped},
                             {"left_out", result.left_out}});
  return result;
}

}  // namespace

Usage usage_of(DecodeOptions& options) {
  Option run = run_operand(options.run);
  run.help += ". It is needed only if the archive has no copy of its model";
  return {.operands = {run,
                       path("ARCHIVE", "", options.input, "A file or a folder from whorl encode, or a glob in quotes")},
          .first_operand_is_optional = true,
          .groups = {{"Output",
                      {path("out", "FILE.h5|FOLDER/", options.out,
                            "A file gets /fields, of shape (N, C, space...), and an .xdmf. A folder gets the files "
                            "that were encoded"),
                       text("samples", "A:B", options.samples, "From sample A up to, but not including, B"),
                       tile_option(options.tile),
                       toggle("overwrite", options.overwrite, "Replace the files if they exist")}},
                     options.machine.options()},
          .required = {"out"}};
}

DecodeResult decode(const Context& context, const DecodeOptions& options) {
  const io::OutputScope outputs;
  const WorkListener listener = context.listen();
  DecodeOptions copy = options;
  require(!options.input.empty(), "{} is required.", "input"_option);
  check(usage_of(copy));

  const dist::World& world = context.world;
  const std::string& input = options.input;
  world.agree([&] {
    require(std::filesystem::exists(input) || io::detail::is_glob(input), "There is no file {} to decode.", input);
    require(!std::filesystem::is_regular_file(options.run) || !io::detail::is_hdf5(io::detail::InputFile(options.run)),
            "{} is not a run, which comes before the archive. To decode several archives, name their folder, or a glob "
            "in quotes.",
            options.run);
    require(!options.run.empty() || !std::filesystem::exists(RunFolder(input).model()),
            "whorl decode needs the file to decode after {}.", input);
  });
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  ModelFinder models(options.run, device, machine.chosen_precision());
  if (!world.broadcast(names_a_folder(options.out))) return with_json(decode_to_file(context, options, models, device));
  require(options.samples == ":", "{} is for one file. Give {} a name such as restored.h5.", "samples"_option,
          "out"_option);
  return with_json(restore_files(context, options, models, device));
}

}  // namespace whorl::workflows
