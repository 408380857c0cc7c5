#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/latent_file.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/model_use.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>
#include <whorl/nn/inference.h>

namespace whorl::app {

void encode(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  io::Selection selection;
  Machine machine;
  std::string out;
  bool overwrite = false;
  const Usage usage{.operands = {run_operand(run)},
                    .groups = {data_flags(selection),
                               machine.flags(),
                               {"Output",
                                {path("out", "FILE.h5", out, "Gets /latent, of shape (N, C, space...)"),
                                 toggle("overwrite", overwrite, "Replace the file if it exists")}}},
                    .required = {"data", "out"},
                    .example = "whorl encode run --data flow.h5 --out latent.h5"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const nn::Architecture& architecture = model.network->architecture();
  const io::Dataset data = open_for(model, selection, world);
  require(has_one_extent(data),
          "The samples differ in size, and one file holds one size. Encode each size on its own.");
  const Shape fields = Shape::of(data.size(), data.extent(0), architecture.channels);

  std::unique_ptr<io::FieldWriter> writer;
  world.on_root([&] {
    require_free(out, overwrite, files_read(run, data));
    writer = std::make_unique<io::FieldWriter>(out, latent_data_set, architecture.latent_shape(fields),
                                               architecture.dimensions, latent_attributes(model, fields.space()));
  });
  with_memory_advice(whole_field_advice, [&] {
    nn::write_mapped(
        {.data = data, .normalization = model.normalization, .device = device, .group = world},
        [&](const Tensor& input) { return model.network->encode(input).values(); }, writer.get());
  });
  say(world, fmt::format("Encoded {} into {}, at {:.3g}:1.", describe(data), out, architecture.ratio(fields.space())));
}

}  // namespace whorl::app
