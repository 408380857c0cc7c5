#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/latent_file.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/model_use.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>
#include <whorl/io/atomic_file.h>
#include <whorl/io/xdmf.h>
#include <whorl/nn/inference.h>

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

}  // namespace

void decode(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  std::string latent_path;
  Machine machine;
  std::string out;
  std::string samples = ":";
  bool overwrite = false;
  const Usage usage{
      .operands = {run_operand(run), path("LATENT.h5", "", latent_path, "From whorl encode")},
      .groups = {{"Output",
                  {path("out", "FILE.h5", out, "Gets /fields, of shape (N, C, space...), and an .xdmf beside it"),
                   text("samples", "A:B", samples, "From sample A up to, but not including, B"),
                   toggle("overwrite", overwrite, "Replace the files if they exist")}},
                 machine.flags()},
      .required = {"out"},
      .example = "whorl decode run latent.h5 --out restored.h5"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const nn::Architecture& architecture = model.network->architecture();
  const LatentFile file = world.agree_on([&] { return open_latents(latent_path, model); });
  const io::Dataset latents = file.latents.subset(choose_samples(samples, file.latents.size()));
  const Shape fields = Shape::of(latents.size(), file.field_size, architecture.channels);
  const std::string xdmf = std::filesystem::path(out).replace_extension(".xdmf");
  require(xdmf != out, "--out names the HDF5 file, such as restored.h5. The .xdmf is written beside it.");

  std::unique_ptr<io::FieldWriter> writer;
  world.on_root([&] {
    for (const std::string& output : {out, xdmf}) require_free(output, overwrite, files_read(run, latents));
    writer =
        std::make_unique<io::FieldWriter>(out, "fields", fields, architecture.dimensions, channel_attributes(model));
  });
  const auto restore = [&](const Tensor& latent) {
    std::vector<float> values = model.network->decode(latent, file.field_size).values();
    model.normalization.restore(values);
    return values;
  };
  with_memory_advice("Each field is restored whole, so it needs a device with more memory.", [&] {
    nn::write_mapped(
        {.data = latents, .device = device, .group = world, .values_per_sample = fields.with_samples(1).size()},
        restore, writer.get());
  });
  world.on_root(
      [&] { io::write_atomically(xdmf, io::describe_in_xdmf(out, fields, architecture.dimensions, model.channels)); });
  say(world, fmt::format("Decoded {} into {}.", count_of(fields.n, "sample"), out));
}

}  // namespace whorl::app
