#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/interruption.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/output.h>

#include <charconv>

namespace whorl::app {
namespace {

/// "A:B" as in Python, or one sample's number.
Range choose_samples(const std::string& text, Index total) {
  const auto position = [&](std::string_view word, Index if_empty) {
    if (word.empty()) return if_empty;
    Index number = 0;
    const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    require(error == std::errc() && stop == word.data() + word.size(), "--samples must be like 10:20, not '{}'.", text);
    return number < 0 ? number + total : number;
  };
  const std::size_t colon = text.find(':');
  const Index first = position(text.substr(0, colon), 0);
  const bool single = colon == std::string::npos;
  const Index end = single ? std::min(first, total) + 1 : position(text.substr(colon + 1), total);
  require(first >= 0 && first < end && end <= total,
          "--samples {} is not a part of the file's samples, which are 0:{}.", text, total);
  return {.first = first, .count = end - first};
}

struct Decoder {
  const nn::TrainedModel* model;
  Device device;
  std::optional<Extent> tile;

  /// Into these data sets, or else into /fields.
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

  std::vector<FileJob> jobs_for(const std::string& latents) const {
    const Words files = io::detail::find_files({latents});
    const std::vector<std::filesystem::path> names = relative_names(files, {latents});
    std::vector<FileJob> jobs;
    jobs.reserve(files.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      jobs.push_back({.name = names[i],
                      .inputs = {files[i]},
                      .write = [this, input = files[i]](const auto& out, const auto& attributes) {
                        const EncodedFile file(input, model);
                        write(file, {.count = file.fields().n}, file.origin().layout, {}, out, attributes);
                      }});
    }
    return jobs;
  }
};

}  // namespace

void decode(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  std::string latent_path;
  Machine machine;
  std::string out;
  std::string samples = ":";
  std::vector<Index> tile;
  bool overwrite = false;
  const Usage usage{
      .operands = {run_operand(run),
                   path("LATENTS", "", latent_path,
                        "A file or a folder from whorl encode. If it embeds its model, RUN may be left out")},
      .last_operand_is_optional = true,
      .groups = {{"Output",
                  {path("out", "FILE.h5|FOLDER/", out,
                        "A file gets /fields, of shape (N, C, space...), and an .xdmf. A folder gets the original "
                        "files' names and axes"),
                   text("samples", "A:B", samples, "From sample A up to, but not including, B"), tile_option(tile),
                   toggle("overwrite", overwrite, "Replace the files if they exist")}},
                 machine.options()},
      .required = {"out"},
      .example = "whorl decode run latent.h5 --out restored.h5"};
  if (!parse(invocation, usage)) return;
  io::detail::remove_unfinished_files_on_signals();

  bool has_model = true;
  if (latent_path.empty()) {
    latent_path = run;
    require(std::filesystem::exists(run), "There is no file {} to decode.", run);
    require(!std::filesystem::exists(RunFolder(run).model()), "whorl decode needs the file to decode after {}.", run);
    has_model = world.agree_on([&] {
      const Words files = io::detail::find_files({latent_path});
      const auto needy = std::ranges::find_if(files, needs_model);
      if (needy != files.end()) run = *needy;
      return needy != files.end();
    });
  }

  const Device device = machine.claim(world);
  const nn::TrainedModel model =
      has_model ? load_model(run, device, machine.chosen_precision(), world) : nn::TrainedModel();
  const Decoder decoder{.model = has_model ? &model : nullptr,
                        .device = device,
                        .tile = has_model ? tile_for(model, tile) : std::nullopt};
  if (world.broadcast(names_a_folder(out))) {
    require(samples == ":", "--samples is for one file. Give --out a name such as restored.h5.");
    OutFolder{.path = out,
              .overwrite = overwrite,
              .input_paths = {latent_path},
              .recipe = has_model ? model.fingerprint() : ""}
        .fill(world.agree_on([&] { return decoder.jobs_for(latent_path); }), world);
    return;
  }

  require(!std::filesystem::is_directory(latent_path), "{} is a folder, so --out must be one too.", latent_path);
  const EncodedFile file = world.agree_on([&] { return EncodedFile(latent_path, decoder.model); });
  const Range chosen = choose_samples(samples, file.fields().n);
  const std::string xdmf = std::filesystem::path(out).replace_extension(".xdmf");
  require(xdmf != out, "--out names the HDF5 file, such as restored.h5. The .xdmf is written beside it.");
  world.on_root([&] {
    for (const std::string& output : {out, xdmf}) require_free(output, overwrite, {model_file_of(run), latent_path});
  });
  decoder.write(file, chosen, {}, world, out, {});
  world.on_root([&] {
    io::write_atomically(xdmf,
                         io::describe_in_xdmf(out, file.fields().with_samples(chosen.count), file.origin().letters,
                                              file.origin().coordinates, file.origin().channels, chosen.first));
  });
  const std::string& letters = file.origin().letters;
  if (!std::string_view("zyx").ends_with(letters))
    say(world, fmt::format("Note: ParaView's X, Y and Z are the stored axes from the last to the first, here {}.",
                           fmt::join(letters.rbegin(), letters.rend(), ", ")));
  if (std::ranges::any_of(std::filesystem::path(out).filename().string(),
                          [](unsigned char letter) { return letter == ':' || letter > '~'; }))
    say(world, "Warning: ParaView cannot follow an .xdmf to a file whose name has a colon, or letters beyond ASCII.");
  say(world, fmt::format("Decoded {} into {}.", count_of(chosen.count, "sample"), out));
}

}  // namespace whorl::app
