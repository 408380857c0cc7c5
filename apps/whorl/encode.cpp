#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/latent_file.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/model_use.h>
#include <whorl/apps/whorl/out_folder.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>
#include <whorl/nn/coding.h>

namespace whorl::app {
namespace {

struct Encoder {
  const nn::TrainedModel& model;
  Device device;
  std::optional<Extent> tile;

  void write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
             io::FieldWriter::Attributes attributes) const {
    const nn::Architecture& architecture = model.network->architecture();
    const Shape fields = Shape::of(data.size(), data.extent(0), architecture.channels);
    attributes.merge(latent_attributes(model, fields.space()));
    std::unique_ptr<io::FieldWriter> writer;
    group.on_root([&] {
      writer = std::make_unique<io::FieldWriter>(file, latent_data_set, architecture.latent_shape(fields),
                                                 architecture.dimensions, attributes);
    });
    nn::Coding{.model = model, .device = device, .group = group, .tile = tile}.encode(data, writer.get());
  }

  FileJob job_for(const FilePart& part) const {
    return {.name = part.name, .inputs = files_of(part.data), .write = [this, part](const auto& file, auto attributes) {
              attributes.merge(layout_attributes(stored_layout(part.data)));
              write(part.data, {}, file, attributes);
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
  bool overwrite = false;
  const Usage usage{.operands = {run_operand(run)},
                    .groups = {data_flags(selection),
                               machine.flags(),
                               {"Output",
                                {out_flag(out, "/latent"), tile_flag(tile),
                                 toggle("overwrite", overwrite, "Replace files that exist")}}},
                    .required = {"data", "out"},
                    .example = "whorl encode run --data flow.h5 --out latent.h5"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const io::Dataset data = open_for(model, selection, world);
  const Encoder encoder{.model = model, .device = device, .tile = tile_for(model, tile)};
  if (world.broadcast(names_a_folder(out))) {
    std::vector<FileJob> jobs;
    for (const FilePart& part : world.agree_on([&] { return split_by_file(data); }))
      jobs.push_back(encoder.job_for(part));
    OutFolder{.path = out,
              .overwrite = overwrite,
              .input_paths = selection.paths,
              .recipe = model.fingerprint() + recipe_of(data.selection())}
        .fill(jobs, world);
    return;
  }
  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give --out a folder.");
  world.on_root([&] { require_free(out, overwrite, files_read(run, data)); });
  encoder.write(data, world, out, {});
  say(world, fmt::format("Encoded {} into {}, at {:.3g}:1.", describe(data), out,
                         model.network->architecture().ratio(data.extent(0))));
}

}  // namespace whorl::app
