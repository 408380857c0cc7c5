#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/support/output_paths.h>

namespace whorl::workflows {
namespace {

/// The two options that ask for a bound on the error. At most one is given.
struct RequestedBound {
  Words absolute;
  Words relative;

  bool is_asked_for() const { return !absolute.empty() || !relative.empty(); }

  /// Returns the given number for each channel. A field's number stands for all of its components.
  std::vector<double> numbers_for(const io::Dataset& data) const {
    const OptionName option = absolute.empty() ? "max-relative-error"_option : "max-error"_option;
    std::vector<double> given;
    for (const std::string& word : absolute.empty() ? relative : absolute) {
      try {
        number("", "", given.emplace_back(), Limits<double>{0, 1e38}, "").set({word});
      } catch (const InputError& error) {
        fail<InputError>("{} {}.", option, error.what());
      }
    }
    if (given.size() == data.channels().size()) return given;
    const std::span<const io::detail::Block> blocks = data.blocks();
    const std::vector<io::detail::Field>& fields = blocks.front().fields;
    require(given.size() == 1 || given.size() == fields.size(), "{} needs one number, or one for each of {}.", option,
            to_string(data.channels()));
    std::vector<double> numbers;
    for (std::size_t i = 0; i < fields.size(); ++i)
      numbers.insert(numbers.end(), fields[i].components(), given[i % given.size()]);
    return numbers;
  }

  /// Returns each channel's bound in physical units.
  std::vector<double> for_channels_of(const io::Dataset& data, const dist::Group& group) const {
    std::vector<double> bounds = numbers_for(data);
    if (!relative.empty())
      std::ranges::transform(bounds, codec::ranges_of(data, group), bounds.begin(), std::multiplies());
    return bounds;
  }
};

/// What to tell the user about an encoded file. Only the root's is filled in.
struct EncodeSummary {
  std::string text;
  std::string warning;
};

struct Encoder {
  const nn::TrainedModel& model;
  Device device;
  std::optional<Extent> tile;
  RequestedBound bound;
  bool embeds_model;

  EncodeSummary write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                      const std::vector<io::FieldPart>& layout, const codec::Texts& attributes) const {
    const Origin origin{.channels = data.channels(),
                        .letters = data.space_letters(),
                        .coordinates = group.agree_on([&] { return common_coordinates(data); }),
                        .layout = layout};
    return bound.is_asked_for() ? write_bounded(data, group, file, origin, attributes)
                                : write_latents(data, group, file, origin, attributes);
  }

  EncodeSummary write_latents(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                              const Origin& origin, codec::Texts attributes) const {
    const nn::Architecture& architecture = model.network->architecture();
    const Shape fields = Shape::of(data.size(), data.extent(0), architecture.channels);
    attributes.merge(latent_attributes(model, fields.space(), origin.coordinates));
    attributes.merge(origin.to_texts());
    io::Attachments attachments;
    if (embeds_model) attachments.bytes[model_data_set] = io::to_safetensors(model.to_tensors());
    std::unique_ptr<io::FieldWriter> writer;
    group.on_root([&] {
      writer = std::make_unique<io::FieldWriter>(file, latent_data_set, architecture.latent_shape(fields),
                                                 origin.letters, attributes, attachments);
    });
    nn::Coding{.model = model, .device = device, .group = group, .tile = tile}.encode(data, writer.get());
    return {.text = fmt::format("at {:.3g}:1.", architecture.ratio(fields.space()))};
  }

  EncodeSummary write_bounded(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                              const Origin& origin, const codec::Texts& attributes) const {
    const codec::BoundedEncoder encoder{.model = model,
                                        .device = device,
                                        .group = group,
                                        .bounds = bound.for_channels_of(data, group),
                                        .block = tile,
                                        .embeds_model = embeds_model};
    const auto [uses_model, rounding] = encoder.write(data, file, origin.coordinates, origin.to_texts(), attributes);
    if (!group.is_root()) return {};
    EncodeSummary summary;
    if (rounding > 0) {
      summary.warning = fmt::format(
          "Warning: {} holds values that float32 cannot hold within the bound. They are kept as the "
          "nearest float32, up to {:.3g} away.",
          data.file_of(0), rounding);
    }
    std::vector<double> bounds = encoder.bounds;
    if (std::ranges::count(bounds, bounds[0]) == std::ssize(bounds)) bounds.resize(1);
    summary.text = fmt::format("at {:.3g}:1, {} the model. No {}value is off by more than {:.4g}.",
                               ratio_of({{.data = data, .name = file}}, {}), embeds_model ? "counting" : "not counting",
                               rounding > 0 ? "other " : "", fmt::join(bounds, ", "));
    if (uses_model) return summary;
    summary.text += model.network->architecture().model == "cae"
                        ? " The model's latent would not have paid for itself here, so it is left out."
                        : " Only a cae can help with that, so this model's latent is left out.";
    return summary;
  }

  /// Returns `EncodeResult::ratio` over the written files that the ranks pass. Their names are whole paths.
  double ratio_of(const std::vector<FilePart>& files, const dist::Group& group) const {
    double values = 0;
    double stored = 0;  // in units of one float32
    group.agree([&] {
      for (const auto& [data, file] : files) {
        const Shape fields = Shape::of(data.size(), data.extent(0), std::ssize(data.channels()));
        values += static_cast<double>(fields.size());
        stored += bound.is_asked_for() ? static_cast<double>(std::filesystem::file_size(file)) / sizeof(float)
                                       : static_cast<double>(model.network->architecture().latent_shape(fields).size());
      }
    });
    values = group.sum(values);
    return values / group.sum(stored);
  }

  FileJob job_for(const FilePart& part) const {
    return {.name = part.name,
            .inputs = files_of(part.data),
            .write = [this, part](const auto& file, const auto& attributes) {
              return write(part.data, {}, file, stored_layout(part.data), attributes).warning;
            }};
  }
};

}  // namespace

ErrorBound::ErrorBound(const std::vector<double>& bounds) {
  for (const double bound : bounds) numbers.push_back(fmt::format("{}", bound));
}

Usage usage_of(EncodeOptions& options) {
  return {
      .operands = {run_operand(options.run)},
      .groups = {data_options(options.data),
                 options.machine.options(),
                 {"Bound",
                  {names("max-error", "E", options.max_error.numbers,
                         "Write a coded stream from which no value is off by more. One number, or one for each field"),
                   names("max-relative-error", "R", options.max_relative_error.numbers,
                         "The same, as a share of each channel's range")}},
                 {"Output",
                  {out_option(options.out, "/latent"), tile_option(options.tile),
                   toggle("embed-model", options.embed_model,
                          "Put the model in the file, so that decode needs nothing else"),
                   toggle("overwrite", options.overwrite, "Replace files that exist")}}},
      .required = {"data", "out"},
      .alternatives = {{"max-error", "max-relative-error"}}};
}

EncodeResult encode(const Context& context, const EncodeOptions& options) {
  check_options(options);
  const dist::World& world = context.world;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  model.autoencoder();  // Refuses any other kind of model.
  const io::Dataset data = open_for(model, options.data, world, context);
  const RequestedBound bound{.absolute = options.max_error.numbers, .relative = options.max_relative_error.numbers};
  const Encoder encoder{.model = model,
                        .device = device,
                        .tile = tile_for(model, options.tile),
                        .bound = bound,
                        .embeds_model = options.embed_model};
  if (bound.is_asked_for()) bound.numbers_for(data);  // Refuses bad numbers before any file is made.

  EncodeResult result{.samples = data.size()};
  std::vector<FilePart> outputs;  // This rank's own files, since it may not see those of other hosts yet.
  if (world.broadcast(names_a_folder(options.out))) {
    std::vector<FileJob> jobs;
    for (const FilePart& part : world.agree_on([&] { return split_by_file(data); })) {
      if (std::ssize(jobs) % world.size() == world.rank())
        outputs.push_back({.data = part.data, .name = options.out / part.name});
      jobs.push_back(encoder.job_for(part));
    }
    const OutFolder folder{
        .path = options.out,
        .overwrite = options.overwrite,
        .input_paths = options.data.paths,
        .settings_key = fmt::format("{} {} {} {} {}", model.fingerprint(), settings_key_of(data.selection()),
                                    bound.absolute, bound.relative, options.embed_model)};
    const auto [written, skipped] = folder.fill(jobs, context);
    result.files_written = written;
    result.files_skipped = skipped;
  } else {
    require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give {} a folder.",
            "out"_option);
    world.on_root([&] { require_free(options.out, options.overwrite, files_read(options.run, data)); });
    const EncodeSummary summary = encoder.write(data, world, options.out, {}, {});
    if (!summary.warning.empty()) context.say(summary.warning);
    context.say(fmt::format("Encoded {} into {}, {}", describe(data), options.out, summary.text));
    result.files_written = 1;
    if (world.is_root()) outputs.push_back({.data = data, .name = options.out});
  }
  result.ratio = encoder.ratio_of(outputs, world);
  return result;
}

}  // namespace whorl::workflows
