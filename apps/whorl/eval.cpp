#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/machine.h>
#include <whorl/apps/whorl/model_use.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/io/picture.h>
#include <whorl/nn/evaluation.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

Json with_errors(Json json, const nn::Errors& errors) {
  json.update(
      {{"mse", errors.mse()}, {"vrmse", errors.vrmse()}, {"max_error", errors.max_error}, {"psnr", errors.psnr()}});
  return json;
}

Json to_json(const nn::Evaluation& result, const Words& channels) {
  Json json = with_errors({{"samples", result.samples}, {"ratio", result.ratio}}, result.overall);
  for (std::size_t c = 0; c < channels.size(); ++c) {
    json["channels"].push_back(with_errors({{"name", channels[c]}}, result.channels[c]));
  }
  return json;
}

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
  model.normalization.restore(input);
  model.normalization.restore(restored);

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
  Machine machine;
  bool json = false;
  std::string picture;
  bool overwrite = false;
  const Usage usage{
      .operands = {run_operand(run)},
      .groups = {data_flags(selection),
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

  nn::Evaluation result;
  with_memory_advice("Each field is taken whole: --slice can choose a part of it.", [&] {
    result = nn::evaluate(model, data, device, world);
    if (!picture.empty()) world.on_root([&] { draw(picture, model, data, device); });
  });
  if (!world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text(to_json(result, data.channels())));
  } else {
    print_table(result, data);
  }
}

}  // namespace whorl::app
