#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/model_use.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/report/numbers.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/io/picture.h>
#include <whorl/nn/evaluation.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

void print_table(const nn::Evaluation& result, const io::Dataset& data) {
  fmt::print("{}, compressed {:.3g}:1\n\n", describe(data), result.ratio);
  fmt::print("{:<16}{:>12}{:>12}{:>12}{:>12}\n", "channel", "mse", "vrmse", "max error", "psnr (dB)");
  const auto print_row = [](std::string_view name, const nn::Errors& errors) {
    const std::string vrmse = errors.varying_fields > 0 ? fmt::format("{:.4g}", errors.vrmse()) : "constant";
    fmt::print("{:<16}{:>12.4g}{:>12}{:>12.4g}{:>12.1f}\n", name, errors.mse(), vrmse, errors.max_error, errors.psnr());
  };
  for (std::size_t c = 0; c < result.channels.size(); ++c) print_row(data.channels()[c], result.channels[c]);
  print_row("all", result.overall);
}

/// The first sample, or its middle plane.
void draw(const std::string& file, const nn::TrainedModel& model, const io::Dataset& data, Device device) {
  const NoGradient no_gradient;
  const Shape shape = Shape::of(1, data.extent(0), std::ssize(data.channels()));
  const Tensor sample = Tensor::empty(shape);
  data.read(0, {.size = shape.space()}, model.normalization, sample.data());
  std::vector<float> input = sample.values();
  // Masked cells are drawn at the mean, with no error.
  const std::vector<float> marked = input;
  std::ranges::replace_if(input, [](float value) { return std::isnan(value); }, 0);
  sample.assign(input);
  std::vector<float> restored = model.network->forward(sample.to(device)).values();
  model.normalization.restore(input, {.size = shape.space()});
  model.normalization.restore(restored, {.size = shape.space()});

  std::vector<io::Comparison> channels;
  for (Index c = 0; c < shape.c; ++c) {
    io::Comparison& channel = channels.emplace_back(io::Comparison{data.channels()[c], shape.h, shape.w});
    for (Index cell = 0; cell < shape.h * shape.w; ++cell) {
      const Index at = shape.offset(0, shape.d / 2, 0, cell) + c;
      channel.input.push_back(input[at]);
      channel.reconstruction.push_back(std::isnan(marked[at]) ? input[at] : restored[at]);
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
  std::string picture;
  bool overwrite = false;
  FlagGroup reading = data_flags(selection);
  reading.flags.push_back(periodic_flag(periodic));
  const Usage usage{
      .operands = {run_operand(run)},
      .groups = {reading,
                 machine.flags(),
                 {"Output",
                  {json_flag(json),
                   path("picture", "FILE.png", picture, "Draw the first sample, its reconstruction and the error"),
                   toggle("overwrite", overwrite, "Replace the picture if it exists")}}},
      .required = {"data"},
      .example = "whorl eval run --data held-out.h5 --picture error.png"};
  if (!parse(invocation, usage)) return;

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const io::Dataset data = open_for(model, selection, world);
  world.on_root([&] { require_free(picture, overwrite, files_read(run, data)); });

  const io::Geometry geometry = world.agree_on([&] { return geometry_for(model, data, periodic); });

  nn::Evaluation result;
  Json physics;
  with_memory_advice("Each field is taken whole: --slice can choose a part of it.", [&] {
    result = nn::evaluate(model, data, device, world);
    world.on_root([&] {
      if (!picture.empty()) draw(picture, model, data, device);
      const std::optional<physics::PatchPod> pod = stored_pod(run, model);
      if (json || pod) physics = physics_json({model, pod, data, geometry, device}, model.network->architecture(), pod);
    });
  });
  if (!world.is_root()) return;
  if (json) {
    Json all = errors_json(result, data.channels());
    all["physics"] = physics;
    fmt::print("{}", to_text(all));
    return;
  }
  print_table(result, data);
  if (!physics.is_null()) fmt::print("\nOn {}: {}\n", count_of(physics["samples"], "sample"), verdict_on(physics));
}

}  // namespace whorl::app
