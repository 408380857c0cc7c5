#include <whorl/core/check.h>
#include <whorl/io/images/picture.h>
#include <whorl/nn/infer/evaluation.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <whorl/workflows/report/surrogate_errors.h>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

EvaluateResult::Errors errors_in(const Json& json, const std::string& name) {
  return {
      .name = name, .mse = json["mse"], .vrmse = json["vrmse"], .max_error = json["max_error"], .psnr = json["psnr"]};
}

std::string error_row(const EvaluateResult::Errors& errors) {
  return fmt::format("{:<16}{:>12.4g}{:>12}{:>12.4g}{:>12.1f}\n", errors.name, errors.mse,
                     std::isnan(errors.vrmse) ? "constant" : fmt::format("{:.4g}", errors.vrmse), errors.max_error,
                     errors.psnr);
}

std::string error_table(const EvaluateResult& result) {
  std::string text =
      fmt::format("{:<16}{:>12}{:>12}{:>12}{:>12}\n", "channel", "mse", "vrmse", "max error", "psnr (dB)");
  for (const EvaluateResult::Errors& channel : result.channels) text += error_row(channel);
  return text + error_row(result.overall);
}

std::string autoencoder_text(const EvaluateResult& result, const Json& scores, const io::Dataset& data) {
  std::string text = fmt::format("{}, compressed {:.3g}:1\n\n{}", describe(data), result.ratio, error_table(result));
  if (!scores.contains("physics") || scores["physics"]["pod"].is_null()) return text;
  const Json& physics = scores["physics"];
  return text + fmt::format("\nOn {}: {}\n", count_of(physics["samples"], "sample"), pod_verdict(physics));
}

std::string surrogate_text(const EvaluateResult& result, const Json& scores, const io::Dataset& data,
                           const io::Task& task) {
  std::string text = fmt::format("{}: {}\n\n{}", describe(data), describe(task), error_table(result));
  for (const std::string& name : baselines_of(scores)) text += error_row(errors_in(scores[name], label_of(name)));
  if (scores.contains("rollout")) {
    const Json& rollout = scores["rollout"];
    text += fmt::format("\nVRMSE of rollouts from {}\n{:>6}{:>14}{:>14}{:>14}\n", count_of(rollout["starts"], "start"),
                        "lead", "model", "persistence", "mean field");
    for (std::size_t i = 0; i < rollout["lead"].size(); ++i) {
      const auto of = [&](const char* method) { return rollout[method][i].get<double>(); };
      text +=
          fmt::format("{:>6}{:>14.4g}{:>14.4g}{:>14.4g}\n", i + 1, of("model"), of("persistence"), of("mean_field"));
    }
  }
  return text + fmt::format("\n{}\n", surrogate_verdict(scores));
}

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
  const io::Task::Kind kind = architecture.task.kind;
  const bool reconstructs = kind == io::Task::Kind::autoencode;
  require(kind == io::Task::Kind::next_step || !options.rollout, "{} is for a model of {} next-step.", "rollout"_option,
          "task"_option);
  require(kind != io::Task::Kind::regress || picture.empty(), "A regression gives no field for {}. See whorl report.",
          "picture"_option);

  Json scores;
  with_memory_advice(fmt::format("Each field is taken whole: {} can choose a part of it.", "slice"_option), [&] {
    scores = reconstructs ? errors_json(nn::evaluate(model, data, device, world), data.channels())
                          : surrogate_errors_json(model, data, device, world, {.leads = options.rollout});
    world.on_root([&] {
      const std::optional<physics::PatchPod> pod = stored_pod(options.run, model);
      if (kind == io::Task::Kind::regress || (!options.physics && !pod && picture.empty())) return;
      const Reconstructions comparison(model, pod, data, geometry, device);
      if (!picture.empty()) {
        const std::string caption = draw_picture(picture, comparison);
        if (std::filesystem::path(picture).extension() != ".svg")
          context.say(
              fmt::format("Drew {}. A name that ends in .svg gives a picture with labels.\n{}", picture, caption));
      }
      if (options.physics || pod) scores["physics"] = physics_json(comparison, architecture, pod);
    });
  });

  EvaluateResult result{
      .samples = scores["samples"], .ratio = scores.value("ratio", 0.0), .overall = errors_in(scores, "all")};
  for (const Json& channel : scores["channels"]) result.channels.push_back(errors_in(channel, channel["name"]));
  // Only the root has the physics.
  result.text = world.broadcast(reconstructs ? autoencoder_text(result, scores, data)
                                             : surrogate_text(result, scores, data, architecture.task));
  result.json = world.broadcast(to_text(scores));
  return result;
}

}  // namespace whorl::workflows
