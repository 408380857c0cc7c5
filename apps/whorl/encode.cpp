#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/support/interruption.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/output.h>

namespace whorl::app {
namespace {

/// The flags that ask for a bound on the error.
struct Bound {
  Words absolute;
  Words relative;

  bool is_asked_for() const { return !absolute.empty() || !relative.empty(); }

  /// One number stands for all channels, and one for each field stands for that field's.
  std::vector<double> numbers_for(const io::Dataset& data) const {
    const char* flag = absolute.empty() ? "--max-relative-error" : "--max-error";
    std::vector<double> given;
    for (const std::string& word : absolute.empty() ? relative : absolute) {
      try {
        number("", "", given.emplace_back(), Limits<double>{0, 1e38}, "").set({word});
      } catch (const InputError& error) {
        fail<InputError>("{} {}.", flag, error.what());
      }
    }
    if (given.size() == data.channels().size()) return given;
    const std::span<const io::detail::Block> blocks = data.blocks();
    const std::vector<io::detail::Field>& fields = blocks.front().fields;
    require(given.size() == 1 || given.size() == fields.size(), "{} needs one number, or one for each of {}.", flag,
            to_string(data.channels()));
    std::vector<double> numbers;
    for (std::size_t i = 0; i < fields.size(); ++i)
      numbers.insert(numbers.end(), fields[i].components(), given[i % given.size()]);
    return numbers;
  }

  std::vector<double> for_channels_of(const io::Dataset& data, const dist::Group& group) const {
    std::vector<double> bounds = numbers_for(data);
    if (!relative.empty())
      std::ranges::transform(bounds, codec::ranges_of(data, group), bounds.begin(), std::multiplies());
    return bounds;
  }
};

struct Encoder {
  const nn::TrainedModel& model;
  Device device;
  std::optional<Extent> tile;
  Bound bound;
  bool embeds_model;

  /// Returns how well that went, on the root.
  std::string write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                    const std::vector<io::FieldPart>& layout, const codec::Texts& attributes) const {
    const Origin origin{.channels = data.channels(),
                        .letters = data.space_letters(),
                        .coordinates = group.agree_on([&] { return common_coordinates(data); }),
                        .layout = layout};
    return bound.is_asked_for() ? write_bounded(data, group, file, origin, attributes)
                                : write_latents(data, group, file, origin, attributes);
  }

  std::string write_latents(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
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
    return fmt::format("at {:.3g}:1.", architecture.ratio(fields.space()));
  }

  std::string write_bounded(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                            const Origin& origin, const codec::Texts& attributes) const {
    const codec::BoundedEncoder encoder{.model = model,
                                        .device = device,
                                        .group = group,
                                        .bounds = bound.for_channels_of(data, group),
                                        .block = tile,
                                        .embeds_model = embeds_model};
    const auto [uses_model, rounding] = encoder.write(data, file, origin.coordinates, origin.to_texts(), attributes);
    if (!group.is_root()) return "";
    if (rounding > 0) {
      say(group, fmt::format("Warning: {} holds values that float32 cannot hold within the bound. They are kept as the "
                             "nearest float32, up to {:.3g} away.",
                             data.file_of(0), rounding));
    }
    std::vector<double> bounds = encoder.bounds;
    if (std::ranges::count(bounds, bounds[0]) == std::ssize(bounds)) bounds.resize(1);
    const auto bytes =
        static_cast<double>(Shape::of(data.size(), data.extent(0), std::ssize(encoder.bounds)).size() * sizeof(float));
    std::string text =
        fmt::format("at {:.3g}:1, {} the model. No {}value is off by more than {:.4g}.",
                    bytes / static_cast<double>(std::filesystem::file_size(file)),
                    embeds_model ? "counting" : "not counting", rounding > 0 ? "other " : "", fmt::join(bounds, ", "));
    if (uses_model) return text;
    return text + (model.network->architecture().model == "cae"
                       ? " The model's latent would not have paid for itself here, so it is left out."
                       : " Only a cae can help with that, so this model's latent is left out.");
  }

  FileJob job_for(const FilePart& part) const {
    return {.name = part.name,
            .inputs = files_of(part.data),
            .write = [this, part](const auto& file, const auto& attributes) {
              write(part.data, {}, file, stored_layout(part.data), attributes);
            }};
  }
};

}  // namespace

void encode(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  io::Selection selection;
  Machine machine;
  std::string out;
  std::vector<Index> tile;
  Bound bound;
  bool embeds_model = false;
  bool overwrite = false;
  const Usage usage{
      .operands = {run_operand(run)},
      .groups = {data_options(selection),
                 machine.options(),
                 {"Bound",
                  {names("max-error", "E", bound.absolute,
                         "Write a coded stream from which no value is off by more. One number, or one for each field"),
                   names("max-relative-error", "R", bound.relative, "The same, as a share of each channel's range")}},
                 {"Output",
                  {out_option(out, "/latent"), tile_option(tile),
                   toggle("embed-model", embeds_model, "Put the model in the file, so that decode needs nothing else"),
                   toggle("overwrite", overwrite, "Replace files that exist")}}},
      .required = {"data", "out"},
      .alternatives = {{"max-error", "max-relative-error"}},
      .example = "whorl encode run --data flow.h5 --out latent.h5"};
  if (!parse(invocation, usage)) return;
  io::detail::remove_unfinished_files_on_signals();

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  model.autoencoder();  // refuses any other
  const io::Dataset data = open_for(model, selection, world);
  const Encoder encoder{
      .model = model, .device = device, .tile = tile_for(model, tile), .bound = bound, .embeds_model = embeds_model};
  if (bound.is_asked_for()) bound.numbers_for(data);  // refuses bad ones before any file is made
  if (world.broadcast(names_a_folder(out))) {
    std::vector<FileJob> jobs;
    for (const FilePart& part : world.agree_on([&] { return split_by_file(data); }))
      jobs.push_back(encoder.job_for(part));
    OutFolder{.path = out,
              .overwrite = overwrite,
              .input_paths = selection.paths,
              .recipe = fmt::format("{} {} {} {} {}", model.fingerprint(), recipe_of(data.selection()), bound.absolute,
                                    bound.relative, embeds_model)}
        .fill(jobs, world);
    return;
  }
  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give --out a folder.");
  world.on_root([&] { require_free(out, overwrite, files_read(run, data)); });
  const std::string outcome = encoder.write(data, world, out, {}, {});
  say(world, fmt::format("Encoded {} into {}, {}", describe(data), out, outcome));
}

}  // namespace whorl::app
