#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <charconv>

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

struct Decoder {
  const nn::TrainedModel* model;
  Device device;
  std::optional<Extent> tile;

  /// Writes the data sets of `layout`, or /fields if that is empty.
  void write(const EncodedFile& file, Range samples, std::vector<io::FieldPart> layout, const dist::Group& group,
             const std::filesystem::path& out, io::FieldWriter::Attributes attributes) const {
    const Shape fields = file.fields().with_samples(samples.count);
    const Origin& origin = file.origin();
    if (layout.empty()) layout = {io::FieldPart::of_all("fields", fields, origin.letters)};
    attributes.merge(channel_attributes(origin.channels));
    std::unique_ptr<io::FieldWriter> writer;
    group.on_root([&] {
      writer = std::make_unique<io::FieldWriter>(out, fields, layout, attributes,
                                                 io::Attachments::of(origin.coordinates, origin.letters));
    });
    file.decode(samples, {.device = device, .group = group, .tile = tile}, writer.get());
  }

  /// Each job adds the samples that it decodes to `samples`.
  std::vector<FileJob> jobs_for(const std::string& latents, Index& samples) const {
    const Words files = io::detail::find_files({latents});
    const std::vector<std::filesystem::path> names = relative_names(files, {latents});
    std::vector<FileJob> jobs;
    jobs.reserve(files.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      jobs.push_back({.name = names[i],
                      .inputs = {files[i]},
                      .write = [this, &samples, input = files[i]](const auto& out, const auto& attributes) {
                        const EncodedFile file(input, model);
                        write(file, {.count = file.fields().n}, file.origin().layout, {}, out, attributes);
                        samples += file.fields().n;
                        return std::string();
                      }});
    }
    return jobs;
  }
};

/// Returns the first of the encoded files that needs a model, and so should embed it. Returns "" if none needs one.
std::string file_with_model(const std::string& input, const dist::Group& group) {
  require(std::filesystem::exists(input), "There is no file {} to decode.", input);
  require(!std::filesystem::exists(RunFolder(input).model()), "whorl decode needs the file to decode after {}.", input);
  return group.agree_on([&] {
    const Words files = io::detail::find_files({input});
    const auto found = std::ranges::find_if(files, needs_model);
    return found != files.end() ? *found : std::string();
  });
}

void advise_on_paraview(const std::string& letters, const std::filesystem::path& out, const Context& context) {
  if (!std::string_view("zyx").ends_with(letters)) {
    context.say(fmt::format("Note: ParaView's X, Y and Z are the stored axes from the last to the first, here {}.",
                            fmt::join(letters.rbegin(), letters.rend(), ", ")));
  }
  if (std::ranges::any_of(out.filename().string(), [](unsigned char letter) { return letter == ':' || letter > '~'; }))
    context.say("Warning: ParaView cannot follow an .xdmf to a file whose name has a colon, or letters beyond ASCII.");
}

}  // namespace

Usage usage_of(DecodeOptions& options) {
  return {.operands = {run_operand(options.run),
                       path("LATENTS", "", options.input,
                            "A file or a folder from whorl encode. If it embeds its model, RUN may be left out")},
          .last_operand_is_optional = true,
          .groups = {{"Output",
                      {path("out", "FILE.h5|FOLDER/", options.out,
                            "A file gets /fields, of shape (N, C, space...), and an .xdmf. A folder gets the original "
                            "files' names and axes"),
                       text("samples", "A:B", options.samples, "From sample A up to, but not including, B"),
                       tile_option(options.tile),
                       toggle("overwrite", options.overwrite, "Replace the files if they exist")}},
                     options.machine.options()},
          .required = {"out"}};
}

DecodeResult decode(const Context& context, const DecodeOptions& options) {
  DecodeOptions copy = options;
  Usage usage = usage_of(copy);
  usage.operands.clear();  // A command line may leave out its last operand, but here the optional member is `run`.
  check(usage);
  require(!options.input.empty(), "{} is required.", "input"_option);

  const dist::World& world = context.world;
  const std::string& input = options.input;
  const std::string& out = options.out;
  const std::string run = options.run.empty() ? file_with_model(input, world) : options.run;
  const bool has_model = !run.empty();
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const nn::TrainedModel model =
      has_model ? load_model(run, device, machine.chosen_precision(), world) : nn::TrainedModel();
  const Decoder decoder{.model = has_model ? &model : nullptr,
                        .device = device,
                        .tile = has_model ? tile_for(model, options.tile) : std::nullopt};

  if (world.broadcast(names_a_folder(out))) {
    require(options.samples == ":", "{} is for one file. Give {} a name such as restored.h5.", "samples"_option,
            "out"_option);
    const OutFolder folder{.path = out,
                           .overwrite = options.overwrite,
                           .input_paths = {input},
                           .settings_key = has_model ? model.fingerprint() : ""};
    Index samples = 0;
    const auto [written, skipped] =
        folder.fill(world.agree_on([&] { return decoder.jobs_for(input, samples); }), context);
    return {.samples = static_cast<Index>(world.sum(static_cast<double>(samples))),
            .files_written = written,
            .files_skipped = skipped};
  }

  require(!std::filesystem::is_directory(input), "{} is a folder, so {} must be one too.", input, "out"_option);
  const EncodedFile file = world.agree_on([&] { return EncodedFile(input, decoder.model); });
  const Range chosen = choose_samples(options.samples, file.fields().n);
  const std::string xdmf = std::filesystem::path(out).replace_extension(".xdmf");
  require(xdmf != out, "{} names the HDF5 file, such as restored.h5. The .xdmf is written beside it.", "out"_option);
  world.on_root([&] {
    for (const std::string& output : {out, xdmf}) require_free(output, options.overwrite, {model_file_of(run), input});
  });
  decoder.write(file, chosen, {}, world, out, {});
  const Origin& origin = file.origin();
  world.on_root([&] {
    io::write_atomically(xdmf, io::describe_in_xdmf(out, file.fields().with_samples(chosen.count), origin.letters,
                                                    origin.coordinates, origin.channels, chosen.first));
  });
  advise_on_paraview(origin.letters, out, context);
  context.say(fmt::format("Decoded {} into {}.", count_of(chosen.count, "sample"), out));
  return {.samples = chosen.count, .files_written = 1};
}

}  // namespace whorl::workflows
