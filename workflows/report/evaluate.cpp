#include <whorl/core/check.h>
#include <whorl/io/images/picture.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/input_contents.h>
#include <whorl/workflows/infer/frame_times.h>
#include <whorl/workflows/report/all_samples.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/runs/conditioned_run.h>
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
  reading.options.push_back(applied_periodic_option(options.periodic));
  reading.options.push_back(time_step_option(options.time_step));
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
  const WorkListener listener = context.listen();
  const io::OutputScope output_scope;
  check_options(options);
  const dist::World& world = context.world;
  const std::string& picture = options.picture;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  model.application.periodic = options.periodic;
  const io::Dataset data = open_as_trained(model, options.data, world, context);
  world.on_root([&] { require_free(picture, options.overwrite, files_read(options.run, data)); });
  const io::Geometry geometry = world.agree_on([&] { return geometry_for(model, data); });

  const nn::Architecture& architecture = model.network->architecture();
  const Task& task = task_of(model);
  const bool gives_fields = !architecture.task.has_numeric_targets();
  require(architecture.task.steps_in_time() || !options.rollout, "{} is for a model of {} next-step.", "rollout"_option,
          "task"_option);
  require(gives_fields || picture.empty(), "A regression gives no field for {}. See whorl report.", "picture"_option);
  world.on_root([&] {
    require_time_step(model, data, time_step_of(model, model_file_of(options.run), data, options.time_step));
  });

  learn_contents(data, world);
  Scores scores = task.score(model, data, device, world, options);
  Words left_out = left_out_of(data, model);
  for (const std::string& warning : world.agree_on([&] { return beyond_training(model.task().conditioning, data); }))
    context.say(warning);
  const std::optional<ComparedPod> pod = world.agree_on([&] { return stored_pod(options.run, model, data); });
  const std::optional pod_errors = pod ? std::optional(evaluate_pod(*pod, model, data, world)) : std::nullopt;
  std::string coverage;
  world.on_root([&] {
    if (!gives_fields || (!options.physics && !pod && picture.empty())) return;
    const Reconstructions comparison(model, pod, data, geometry, device);
    if (!picture.empty()) {
      const std::string caption = draw_picture(picture, comparison);
      if (std::filesystem::path(picture).extension() != ".svg")
        context.say(
            fmt::format("Drew {}. A name that ends in .svg gives a picture with labels.\n{}", picture, caption));
      if (comparison.is_cut) context.say(comparison.coverage);
    }
    if (!options.physics && !pod) return;
    Json physics = physics_json(comparison, *model.network, pod);
    replace_errors(physics, scores.json, pod_errors, data);
    scores.json["physics"] = physics;
    coverage = comparison.coverage;
  });

  EvaluateResult result = scores.summary();
  // Only the root has the physics.
  std::string text = task.tabulate(scores, model.task(), data);
  for (const std::string& sentence : left_out) text += sentence + '\n';
  world.on_root([&] {
    if (!std::filesystem::is_directory(options.run)) return;
    const std::string unfinished = RunFolder(options.run).read_status().describe_unfinished();
    scores.json["unfinished"] = !unfinished.empty();
    if (!unfinished.empty()) text += '\n' + unfinished + '\n';
    if (nn::has_prior(architecture)) {
      text +=
          "\nThat ratio counts the latent's values. This model was trained for bytes, which whorl encode and the "
          "report count.\n";
      return;
    }
    if (pod || !architecture.task.target_is_input()) return;
    text += fmt::format(
        "{}There is no verdict, since the run has no POD baseline yet. To get one, {}run whorl report {}.\n",
        unfinished.empty() ? "\n" : "", unfinished.empty() ? "" : "finish the training, or ",
        io::shell_word(options.run));
  });
  result.text = world.broadcast(text);
  if (!coverage.empty()) left_out.push_back(coverage);
  scores.json["left_out"] = left_out;
  result.json = world.broadcast(to_text(scores.json));
  return result;
}

}  // namespace whorl::workflows
