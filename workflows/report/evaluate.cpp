#include <whorl/core/check.h>
#include <whorl/io/images/picture.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

/// Draws the first sample, or its middle plane, and returns the caption. Masked cells get the mean and no error.
std::string draw_picture(const std::string& file, const Reconstructions& comparison) {
  const Shape& shape = comparison.truth().shape;
  std::vector<io::Comparison> channels;
  for (Index c = 0; c < shape.c; ++c) {
    io::Comparison& channel = channels.emplace_back(io::Comparison{comparison.channels[c], shape.h, shape.w});
    for (Index cell = 0; cell < shape.h * shape.w; ++cell) {
      const auto physical = [&](const physics::Fields& fields) {
        const float value = fields.values[shape.offset(0, shape.d / 2, 0, cell) + c];
        return static_cast<float>((std::isnan(value) ? 0 : value) + comparison.offsets[c]);
      };
      channel.input.push_back(physical(comparison.truth()));
      channel.reconstruction.push_back(physical(comparison.views[1].fields));
    }
  }
  return io::write_comparison_picture(file, channels);
}

}  // namespace

Usage usage_of(EvaluateOptions& options) {
  OptionGroup reading = data_options(options.data);
  reading.options.push_back(periodic_option(options.periodic));
  return {.operands = {run_operand(options.run)},
          .groups = {reading,
                     options.machine.options(),
                     {"Output",
                      {number("rollout", "K", options.rollout, Limits<Index>{1, 100'000},
                              "For next-step: the longest lead time. Default: up to 20"),
                       path("picture", "FILE.svg|FILE.png", options.picture,
                            "Draw a sample, what the model makes of it and the error. Only an SVG has labels"),
                       toggle("overwrite", options.overwrite, "Replace the picture if it exists")}}},
          .required = {"data"}};
}

EvaluateResult evaluate(const Context& context, const EvaluateOptions& options) {
  check_options(options);
  const dist::World& world = context.world;
  const std::string& picture = options.picture;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  const io::Dataset data = open_for(model, options.data, world, context);
  world.on_root([&] { require_free(picture, options.overwrite, files_read(options.run, data)); });
  const io::Geometry geometry = world.agree_on([&] { return geometry_for(model, data, options.periodic); });

  const nn::Architecture& architecture = model.network->architecture();
  const Task& task = task_of(model);
  const bool gives_fields = !architecture.task.has_numeric_targets();
  require(architecture.task.steps_in_time() || !options.rollout, "{} is for a model of {} next-step.", "rollout"_option,
          "task"_option);
  require(gives_fields || picture.empty(), "A regression gives no field for {}. See whorl report.", "picture"_option);

  Scores scores;
  with_memory_advice(fmt::format("Each field is taken whole: {} can choose a part of it.", "slice"_option), [&] {
    scores = task.score(model, data, device, world, options);
    world.on_root([&] {
      const std::optional<physics::PatchPod> pod = stored_pod(options.run, model);
      if (!gives_fields || (!options.physics && !pod && picture.empty())) return;
      const Reconstructions comparison(model, pod, data, geometry, device);
      if (!picture.empty()) {
        const std::string caption = draw_picture(picture, comparison);
        if (std::filesystem::path(picture).extension() != ".svg")
          context.say(
              fmt::format("Drew {}. A name that ends in .svg gives a picture with labels.\n{}", picture, caption));
      }
      if (options.physics || pod) scores.json["physics"] = physics_json(comparison, architecture, pod);
    });
  });

  EvaluateResult result = scores.summary();
  // Only the root has the physics.
  result.text = world.broadcast(task.tabulate(scores, architecture.task, data));
  result.json = world.broadcast(to_text(scores.json));
  return result;
}

}  // namespace whorl::workflows
