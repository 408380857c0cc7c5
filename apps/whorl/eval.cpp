#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/images/picture.h>
#include <whorl/nn/infer/evaluation.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/report/numbers.h>
#include <whorl/workflows/support/output.h>

#include <whorl/workflows/report/skill.h>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

void print_row(const std::string& name, const Json& errors) {
  const double vrmse = errors["vrmse"];
  fmt::print("{:<16}{:>12.4g}{:>12}{:>12.4g}{:>12.1f}\n", name, errors["mse"].get<double>(),
             std::isnan(vrmse) ? "constant" : fmt::format("{:.4g}", vrmse), errors["max_error"].get<double>(),
             errors["psnr"].get<double>());
}

void print_table(const Json& errors) {
  fmt::print("{:<16}{:>12}{:>12}{:>12}{:>12}\n", "channel", "mse", "vrmse", "max error", "psnr (dB)");
  for (const Json& channel : errors["channels"]) print_row(channel["name"], channel);
  print_row("all", errors);
}

void print_skill(const Json& skill) {
  print_table(skill);
  for (const std::string& name : baselines_of(skill)) print_row(label_of(name), skill[name]);
  if (skill.contains("rollout")) {
    const Json& rollout = skill["rollout"];
    fmt::print("\nVRMSE of rollouts from {}\n{:>6}{:>14}{:>14}{:>14}\n", count_of(rollout["starts"], "start"), "lead",
               "model", "persistence", "mean field");
    for (std::size_t i = 0; i < rollout["lead"].size(); ++i) {
      const auto of = [&](const char* method) { return rollout[method][i].get<double>(); };
      fmt::print("{:>6}{:>14.4g}{:>14.4g}{:>14.4g}\n", i + 1, of("model"), of("persistence"), of("mean_field"));
    }
  }
  fmt::print("\n{}\n", verdict_on_skill(skill));
}

/// The first of the fields, or its middle plane. Masked cells are drawn at the mean, with no error.
void draw(const std::string& file, const Reconstructions& some) {
  const Shape& shape = some.truth().shape;
  std::vector<io::Comparison> channels;
  for (Index c = 0; c < shape.c; ++c) {
    io::Comparison& channel = channels.emplace_back(io::Comparison{some.channels[c], shape.h, shape.w});
    for (Index cell = 0; cell < shape.h * shape.w; ++cell) {
      const auto physical = [&](const physics::Fields& fields) {
        const float value = fields.values[shape.offset(0, shape.d / 2, 0, cell) + c];
        return static_cast<float>((std::isnan(value) ? 0 : value) + some.offsets[c]);
      };
      channel.input.push_back(physical(some.truth()));
      channel.reconstruction.push_back(physical(some.views[1].fields));
    }
  }
  io::write_comparison_picture(file, channels);
}

}  // namespace

void eval(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  io::Selection selection;
  std::string periodic;
  Machine machine;
  bool json = false;
  std::optional<Index> rollout;
  std::string picture;
  bool overwrite = false;
  OptionGroup reading = data_options(selection);
  reading.options.push_back(periodic_option(periodic));
  const Usage usage{
      .operands = {run_operand(run)},
      .groups = {reading,
                 machine.options(),
                 {"Output",
                  {json_option(json),
                   number("rollout", "K", rollout, Limits<Index>{1, 100'000},
                          "For next-step: the longest lead time. Default: up to 20"),
                   path("picture", "FILE.png", picture, "Draw a sample, what the model makes of it and the error"),
                   toggle("overwrite", overwrite, "Replace the picture if it exists")}}},
      .required = {"data"},
      .example = "whorl eval run --data held-out.h5 --picture error.png"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const io::Dataset data = open_for(model, selection, world);
  world.on_root([&] { require_free(picture, overwrite, files_read(run, data)); });

  const io::Geometry geometry = world.agree_on([&] { return geometry_for(model, data, periodic); });

  const nn::Architecture& architecture = model.network->architecture();
  const io::Task::Kind kind = architecture.task.kind;
  const bool reconstructs = kind == io::Task::Kind::autoencode;
  require(kind == io::Task::Kind::next_step || !rollout, "--rollout is for a model of --task next-step.");
  require(kind != io::Task::Kind::regress || picture.empty(),
          "A regression gives no field for --picture. See whorl report.");

  Json results;
  with_memory_advice("Each field is taken whole: --slice can choose a part of it.", [&] {
    results = reconstructs ? errors_json(nn::evaluate(model, data, device, world), data.channels())
                           : skill_json(model, data, device, world, {.leads = rollout});
    world.on_root([&] {
      const std::optional<physics::PatchPod> pod = stored_pod(run, model);
      if (kind == io::Task::Kind::regress || (!json && !pod && picture.empty())) return;
      const Reconstructions some(model, pod, data, geometry, device);
      if (!picture.empty()) draw(picture, some);
      if (json || pod) results["physics"] = physics_json(some, architecture, pod);
    });
  });
  if (!world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text(results));
  } else if (reconstructs) {
    fmt::print("{}, compressed {:.3g}:1\n\n", describe(data), results["ratio"].get<double>());
    print_table(results);
    if (const Json& physics = results["physics"]; !physics.is_null())
      fmt::print("\nOn {}: {}\n", count_of(physics["samples"], "sample"), verdict_on(physics));
  } else {
    fmt::print("{}: {}\n\n", describe(data), describe(architecture.task));
    print_skill(results);
  }
}

}  // namespace whorl::app
