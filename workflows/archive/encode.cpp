#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/nn/infer/tile_limits.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/workflows/archive/archive_errors.h>
#include <whorl/workflows/archive/encode_folder.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/input_contents.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {
namespace {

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
  if (!loaded && !options.periodic.empty())
    context.say(fmt::format("Only a model uses {}, so it changes nothing here.", "periodic"_option));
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
