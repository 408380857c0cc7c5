#include <fmt/ranges.h>
#include <whorl/codec/archive/coded_writer.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/restore/invalid_cells.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/nn/infer/tile_limits.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/workflows/archive/archive_errors.h>
#include <whorl/workflows/archive/archive_models.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/archive/requested_error.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/input_contents.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/support/error_json.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

/// Returns each input file's name in an archive: its path below the folder that holds them all.
std::map<std::string, std::string> stored_names(const io::Dataset& data, const std::optional<FolderPlan>& plan) {
  Words paths = data.selection().paths;
  if (plan) paths.push_back(plan->added.roots.front());
  Words files;
  for (const io::detail::Source& source : io::detail::sources_of(data)) files.push_back(source.file);
  const std::vector<std::filesystem::path> names = relative_names(files, paths);
  std::map<std::string, std::string> by_file;
  for (std::size_t i = 0; i < files.size(); ++i) by_file[files[i]] = names[i];
  return by_file;
}

struct Encoder {
  const nn::TrainedModel* model;  ///< Null without a run.
  Device device;
  std::optional<Extent> tile;
  RequestedError error;
  bool embeds_model;
  bool wants_all_components;  ///< Whether the run chose among the components, rather than the user.
  std::map<std::string, std::string> names;
  Remarks files_left_out;     ///< In a folder, only the first archive records them.
  bool may_use_model = true;  ///< Whether a coded archive may.
  std::string model_file;     ///< The name of the model's file in the folder, once that has been written.

  /// Whether the archives can hold the model's latent at all.
  bool can_use_model() const {
    return model != nullptr && (!error.is_asked_for() || nn::has_prior(model->network->architecture()));
  }

  codec::CodedWriter coded_writer(const io::Dataset& data, const dist::Group& group) const {
    return {.target = error.target_for(data, group),
            .model = may_use_model && can_use_model() ? model : nullptr,
            .device = device,
            .group = group,
            .tile = tile,
            .embeds_model = embeds_model};
  }

  void write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
             codec::Texts attributes) const {
    const Origin origin{.channels = data.channels(),
                        .letters = data.space_letters(),
                        .coordinates = group.agree_on([&] { return common_coordinates(data); })};
    codec::Texts attachments;
    group.on_root([&] {
      attachments = attachments_for(data, {.name_of = [&](const std::string& input) { return names.at(input); },
                                           .wants_all_components = wants_all_components,
                                           .files_left_out = data.range().first == 0 ? files_left_out : Remarks()});
    });
    if (!error.is_asked_for()) {
      write_latents(data, group, file, origin, std::move(attributes), {.bytes = std::move(attachments)});
      return;
    }
    coded_writer(data, group).write(data, file, origin.coordinates, origin.to_texts(), attributes, attachments);
  }

  void write_latents(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                     const Origin& origin, codec::Texts attributes, io::Attachments attachments) const {
    const nn::Coding coding{.model = *model, .device = device, .group = group, .tile = tile};
    const Shape latents = coding.latent_shape(data);
    attributes.merge(latent_attributes(*model, data.extent(0), origin.coordinates));
    attributes.merge(origin.to_texts());
    std::unique_ptr<io::FieldWriter> writer;
    group.on_root([&] {
      if (embeds_model) attachments.bytes[attachment::model] = io::to_safetensors(model->to_tensors());
      std::string mask = io::detail::InvalidCells::find(data);
      if (!mask.empty()) attachments.bytes[attachment::mask] = std::move(mask);
      writer = std::make_unique<io::FieldWriter>(file, latent_data_set, latents, origin.letters, attributes,
                                                 attachments, io::FieldFileOptions{.is_archive = true});
      attachments = {};
    });
    coding.encode(data, writer.get());
  }

  FileJob job_for(const FilePart& part) const {
    const auto write_file = [this, part](const std::filesystem::path& file, codec::Texts attributes) {
      if (!model_file.empty()) attributes[model_file_attribute] = model_file;
      write(part.data, {}, file, std::move(attributes));
    };
    const auto version_1_keys = [this, part](const std::filesystem::path& file) {
      const Archive archive(file);
      if (model == nullptr || !archive.is_encoded_by(*model)) return Words();
      // A file without a model is finished only if none is wanted in it.
      Words keys{settings_key(archive.model_fingerprint(), part.data, "true")};
      if (!embeds_model) keys.push_back(settings_key(archive.model_fingerprint(), part.data, "false"));
      return keys;
    };
    return {.name = part.name,
            .inputs = files_of(part.data),
            .data = part.data,
            .write = write_file,
            .verify = [](const std::filesystem::path& file) { Archive(file).verify(); },
            .version_1_keys = version_1_keys};
  }

  std::string settings_key(const std::string& fingerprint, const io::Dataset& data, std::string_view embedding) const {
    return fmt::format("{} {} {} {} {}{}{}", fingerprint, settings_key_of(data.selection()), error.absolute,
                       error.relative, embedding, model != nullptr ? model->application.periodic : "",
                       error.vrmse ? fmt::format(" vrmse {}", *error.vrmse) : "");
  }
};

/// Sums over the archives that one call has written or skipped.
struct ArchiveTotals {
  Index bytes = 0;
  Index model_bytes = 0;
  Index metadata_bytes = 0;
  Index files_with_latents = 0;
  Index files_of_version_1 = 0;
  std::vector<double> bounds;  ///< The largest of each channel.

  /// Each rank passes its own files, since it may not see those of other hosts yet. Their names are whole paths.
  static ArchiveTotals of(const std::vector<FilePart>& files, std::size_t channels, const dist::Group& group) {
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

  void add(const Archive& archive) {
    bytes += static_cast<Index>(std::filesystem::file_size(archive.file()));
    model_bytes += archive.model_bytes();
    metadata_bytes += archive.metadata_bytes();
    files_with_latents += archive.needs_model() ? 1 : 0;
    files_of_version_1 += archive.attribute(io::detail::version_attribute) == "1" ? 1 : 0;
    if (const std::optional<codec::CodedFile>& stream = archive.stream())
      widen_bounds(stream->manifest().target.bounds);
  }

  void widen_bounds(const std::vector<double>& others) {
    for (std::size_t i = 0; i < others.size(); ++i)
      bounds[i % bounds.size()] = std::max(bounds[i % bounds.size()], others[i]);
  }
};

/// Returns the selected fields' size as float32, and in the types of their files.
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
    context.say("The model would not have paid for its bytes here, so it is left out.");
  } else if (totals.files_with_latents == 0) {
    if (encoder.model != nullptr)
      context.say(fmt::format("Only a model that was trained with {} can help with that, so this one is left out.",
                              "target-vrmse"_option));
  } else if (options.no_embed_model) {
    context.say(fmt::format("The model is left out, so keep a copy of {} as it is now.", model_file_of(options.run)));
  }
  if (totals.files_of_version_1 > 0) {
    context.say(fmt::format("Warning: the folder has {} of version 1, which kept only the fields. {} writes them anew.",
                            count_of(totals.files_of_version_1, "finished file"), "overwrite"_option));
  }
}

/// Says that plain latents are lossy, and by how much.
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

/// Estimates from a few of the parts whether their latents together save more bytes than the model takes.
bool model_pays_for(const std::vector<const FilePart*>& parts, const Encoder& encoder, const dist::Group& group) {
  const auto cells_of = [](const FilePart* part) {
    return static_cast<double>(part->data.size() * volume(part->data.extent(0)));
  };
  const Index tried = std::min<Index>(std::ssize(parts), 16);
  double saved = 0;
  double tried_cells = 0;
  group.agree([&] {
    ProgressMeter meter("Trying the model", divide_up(tried, group.size()));
    for (Index i = group.rank(); i < tried; i += group.size(), meter.advance()) {
      const FilePart* part = parts[(2 * i + 1) * std::ssize(parts) / (2 * tried)];
      // Whole numbers have the same sum on any number of ranks.
      saved += std::floor(encoder.coded_writer(part->data, {}).saving_of_model(part->data));
      tried_cells += cells_of(part);
    }
  });
  saved = group.sum(saved);
  tried_cells = group.sum(tried_cells);
  double cells = 0;
  for (const FilePart* part : parts) cells += cells_of(part);
  return saved * cells / tried_cells > static_cast<double>(io::to_safetensors(encoder.model->to_tensors()).size());
}

/// Whether the archives of a folder share one copy of the model.
bool shares_model(const EncodeOptions& options) { return !options.embed_model && !options.no_embed_model; }

/// Writes an archive for each input file, and returns this rank's own.
std::vector<FilePart> encode_to_folder(const Context& context, const EncodeOptions& options, Encoder encoder,
                                       const FolderPlan& plan, EncodeResult& result) {
  const dist::World& world = context.world;
  const std::string fingerprint = encoder.model != nullptr ? encoder.model->fingerprint() : "";
  std::vector<FileJob> jobs;
  std::vector<FilePart> mine;
  for (const FilePart& part : plan.parts) {
    if (std::ssize(jobs) % world.size() == world.rank())
      mine.push_back({.data = part.data, .name = options.out / part.name});
    jobs.push_back(encoder.job_for(part));
  }
  const auto store_model_if_needed = [&](const std::vector<std::size_t>& to_do) {
    if (!shares_model(options) || !encoder.can_use_model()) return;
    std::vector<const FilePart*> parts;
    parts.reserve(to_do.size());
    for (const std::size_t i : to_do) parts.push_back(&plan.parts[i]);
    bool is_there = false;
    world.on_root([&] { is_there = is_in_folder(*encoder.model, options.out); });
    encoder.may_use_model =
        !encoder.error.is_asked_for() || world.broadcast(is_there) || model_pays_for(parts, encoder, world);
    if (!encoder.may_use_model) return;
    world.on_root([&] { store_in_folder(*encoder.model, options.out); });
    encoder.model_file = model_file_name(fingerprint);
  };
  const OutFolder folder{
      .path = options.out,
      .overwrite = options.overwrite,
      .input_paths = options.data.paths,
      .settings_key = encoder.settings_key(fingerprint, plan.parts.front().data, fmt::to_string(options.embed_model)) +
                      (encoder.wants_all_components ? " all components" : ""),
      .plan = &plan,
      .prepare = store_model_if_needed};
  const OutFolder::Counts counts = folder.fill(jobs, context);
  context.say(folder.summary(counts));
  result.files_written = counts.written;
  result.files_skipped = counts.skipped;
  return mine;
}

/// Adds a folder's list to the totals, and its model if an archive needs that. Finished archives may have lost their
/// model, which is then written again.
void add_shared_files(const EncodeOptions& options, const nn::TrainedModel* model, const dist::Group& group,
                      ArchiveTotals& totals) {
  const std::filesystem::path folder = options.out;
  Index list_bytes = 0;
  Index model_bytes = 0;
  group.on_root([&] {
    list_bytes = io::detail::stamp_of(folder / OutputList::file_name).bytes;
    if (!shares_model(options) || totals.files_with_latents == 0) return;
    io::OutputScope::with_inputs([] {}, [&] { store_in_folder(*model, folder); });
    model_bytes = io::detail::stamp_of(folder / model_file_name(model->fingerprint())).bytes;
  });
  list_bytes = group.broadcast(list_bytes);
  model_bytes = group.broadcast(model_bytes);
  totals.bytes += list_bytes + model_bytes;
  totals.metadata_bytes += list_bytes;
  totals.model_bytes += model_bytes;
}

/// Returns nothing if all the originals are gone.
std::optional<nn::Evaluation> measure_errors(const std::vector<FilePart>& files, const Encoder& encoder, Index channels,
                                             const Context& context) {
  const dist::Group& world = context.world;
  ArchiveErrors errors(encoder.model, channels);
  double removed = 0;
  double too_large = 0;
  world.agree([&] {
    std::optional<ProgressMeter> meter;
    if (files.size() > 1) meter.emplace("Measuring errors", std::ssize(files));
    for (const auto& [data, file] : files) {
      const bool can_tile =
          !encoder.error.is_asked_for() &&
          nn::tile_limits(encoder.model->network->architecture(), data.extent(0)).decoder.whole.empty();
      // A user may remove each original once its archive is finished.
      if (std::ranges::all_of(files_of(data),
                              [](const std::string& input) { return std::filesystem::exists(input); })) {
        try {
          errors.add(file, data, {.device = encoder.device, .tile = can_tile ? encoder.tile : std::nullopt});
        } catch (const OutOfMemory&) {
          ++too_large;
        }
      } else {
        ++removed;
      }
      if (meter) meter->advance();
    }
  });
  const auto announce = [&](double mine, const char* cause) {
    const auto count = static_cast<Index>(world.sum(mine));
    if (count > 0) context.say(fmt::format("Warning: the errors leave out {} {}.", count_of(count, "archive"), cause));
    return count;
  };
  Index unmeasured = announce(removed, "whose originals are gone");
  unmeasured += announce(too_large, "that cannot be decoded in this machine's memory");
  if (unmeasured == static_cast<Index>(world.sum(static_cast<double>(files.size())))) return std::nullopt;
  return errors.gather(world);
}

/// Opens the data as the run's training data was read, or without a run as the selection says.
io::Dataset open_to_encode(const nn::TrainedModel* model, const io::Selection& selection, const Context& context) {
  if (model != nullptr) return open_for(*model, selection, context.world, context);
  io::Dataset data = open(selection, context.world);
  warn_of_overridden_axes(data, context);
  say_notes(data, context);
  return data;
}

RequestedError error_for(const EncodeOptions& options, const nn::TrainedModel* model) {
  RequestedError error{.absolute = options.max_error.numbers,
                       .relative = options.max_relative_error.numbers,
                       .vrmse = options.target_vrmse};
  if (error.is_asked_for()) return error;
  require(model != nullptr, "whorl encode needs {}, {} or {}, or else a run, whose latents it then writes.",
          "max-error"_option, "max-relative-error"_option, "target-vrmse"_option);
  const nn::Architecture& architecture = model->network->architecture();
  if (nn::has_prior(architecture)) error.vrmse = architecture.option(nn::target_vrmse_key);
  return error;
}

}  // namespace

ErrorBound::ErrorBound(const std::vector<double>& bounds) {
  for (const double bound : bounds) numbers.push_back(fmt::format("{}", bound));
}

Usage usage_of(EncodeOptions& options) {
  OptionGroup reading = data_options(options.data);
  reading.options.push_back(applied_periodic_option(options.periodic));
  Option run = run_operand(options.run);
  run.help += ". With an error to keep, it may be left out";
  return {
      .operands = {run},
      .first_operand_is_optional = true,
      .groups = {reading,
                 options.machine.options(),
                 {"Error",
                  {names("max-error", "E", options.max_error.numbers,
                         "Write a coded stream from which no value is off by more. One number, or one for each field"),
                   names("max-relative-error", "R", options.max_relative_error.numbers,
                         "The same, as a share of each channel's range"),
                   number("target-vrmse", "V", options.target_vrmse, vrmse_limits,
                          "Instead: a coded stream whose VRMSE is just below this. Default: the run's")}},
                 {"Output",
                  {out_option(options.out, "/latent"), tile_option(options.tile),
                   toggle("embed-model", options.embed_model,
                          "Put the model in each file of a folder. Default: in a single file, or once in a folder"),
                   toggle("no-embed-model", options.no_embed_model,
                          "Leave the model out, so that decode needs the run"),
                   toggle("overwrite", options.overwrite, "Replace files that exist")}}},
      .required = {"data", "out"},
      .alternatives = {{"max-error", "max-relative-error", "target-vrmse"}, {"embed-model", "no-embed-model"}}};
}

EncodeResult encode(const Context& context, const EncodeOptions& options) {
  const io::OutputScope outputs;
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  std::optional<nn::TrainedModel> loaded;
  if (!options.run.empty()) {
    loaded = load_model(options.run, device, machine.chosen_precision(), world);
    loaded->application.periodic = options.periodic;
    loaded->autoencoder();  // Refuses any other kind of model.
  }
  const nn::TrainedModel* model = loaded ? &*loaded : nullptr;
  const RequestedError error = error_for(options, model);
  const bool is_folder = world.broadcast(names_a_folder(options.out));
  io::Selection selection = options.data;
  selection.joining = is_folder ? io::Joining::none : io::Joining::keeps_repeats;
  const io::Dataset data = open_to_encode(model, selection, context);
  if (error.is_bound()) error.numbers_for(data);  // Refuses bad numbers before any file is made.
  const auto plan = is_folder ? std::optional(FolderPlan::of(data, options.out, world)) : std::nullopt;
  const Encoder encoder{.model = model,
                        .device = device,
                        .tile = tile_for(data.dimensions(), options.tile),
                        .error = error,
                        .embeds_model = is_folder ? options.embed_model : !options.no_embed_model,
                        .wants_all_components = data.selection().slice != options.data.slice,
                        .names = stored_names(data, plan),
                        .files_left_out = world.agree_on([&] { return files_left_out_of(data); })};
  if (!is_folder) {
    require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give {} a folder.",
            "out"_option);
    world.on_root([&] { require_free(options.out, options.overwrite, files_read(options.run, data)); });
  }

  EncodeResult result{
      .samples = data.size(),
      .left_out = announce_omissions(data, encoder.wants_all_components, encoder.files_left_out, context)};
  std::vector<FilePart> files;  // this rank's own
  if (plan) {
    files = encode_to_folder(context, options, encoder, *plan, result);
  } else {
    learn_contents(data, world);
    encoder.write(data, world, options.out, {});
    context.say(fmt::format("Encoded {} into {}.", describe(data), options.out));
    result.files_written = 1;
    if (world.is_root()) files.push_back({.data = data, .name = options.out});
  }

  ArchiveTotals totals = ArchiveTotals::of(files, data.channels().size(), world);
  if (is_folder) add_shared_files(options, model, world, totals);
  const auto [float_bytes, field_bytes] = field_bytes_of(data);
  result.bytes = totals.bytes;
  result.model_bytes = totals.model_bytes;
  result.metadata_bytes = totals.metadata_bytes;
  result.field_bytes = field_bytes;
  result.ratio = static_cast<double>(float_bytes) / static_cast<double>(result.bytes);
  context.say(describe_sizes(result));
  describe_contents(totals, options, encoder, data.channels(), context);
  std::optional<nn::Evaluation> errors;
  if (options.measure_errors || !error.is_asked_for())
    errors = measure_errors(files, encoder, std::ssize(data.channels()), context);
  if (errors) {
    result.vrmse = errors->overall.vrmse;
    result.max_error = errors->overall.max_error;
  }
  if (!error.is_asked_for()) describe_loss(errors, data.channels(), context);
  result.json = json_of(result, errors, data.channels());
  return result;
}

}  // namespace whorl::workflows
