#include <fmt/ranges.h>
#include <whorl/bench/calls.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/whorl.h>

#include <set>

namespace whorl::bench {
namespace {

struct Preset {
  const char* name;
  int dimensions;
  Shape on_cpu;
  Shape on_gpu;
};

constexpr std::array<Preset, 4> presets{{{"ai4hpc", 2, {16, 1, 248, 192, 3}, {89, 1, 248, 192, 3}},
                                         {"ai4hpc-3d", 3, {2, 48, 48, 48, 3}, {8, 96, 96, 96, 3}},
                                         {"aeflow", 3, {1, 32, 32, 32, 3}, {1, 128, 128, 128, 3}},
                                         {"cae", 3, {4, 48, 48, 48, 3}, {8, 128, 128, 128, 3}}}};

void train(const Preset& preset, const Shape& shape, Device device, nn::Precision precision) {
  const auto model = nn::Autoencoder::create(nn::design_autoencoder(preset.name, preset.dimensions, shape));
  const DType dtype = nn::field_type(precision, device);
  nn::Adam adam(model->initialize(device, {.precision = precision}));
  const DryRun dry_run;
  backward(nn::mse((*model)(Tensor::empty(shape, device, dtype)), Tensor::empty(shape, device)));
  adam.step();
}

void use_the_other_ops(const Shape& shape, Device device, DType dtype) {
  nn::Conv layer(shape.c, shape.c);
  const nn::Parameters parameters = layer.initialize(device);
  nn::VarianceSgd sgd(parameters, {.momentum = 0.9F, .clip = 1});
  nn::Lamb lamb(parameters);
  const DryRun dry_run;
  const Tensor x = track(Tensor::empty(shape, device, dtype));
  nn::fill(x, 0);
  const Tensor padded = nn::pad(x, {.before = {0, 2, 2}}, {Boundary::zero, Boundary::periodic, Boundary::reflect});
  const Tensor activated = nn::finish(nn::scale(padded, 2), {}, {.activation = nn::Activation::leaky(0.2F)}).values;
  const Tensor pooled = nn::average_pool(nn::concatenate(padded, activated), {1, 2, 2});
  const Tensor matrix = track(Tensor::empty({.w = 2 * shape.c, .c = 2 * shape.c}, device));
  backward(nn::sum(nn::matmul(nn::cast(pooled, DType::float32), matrix)));
  nn::cast(Tensor::empty(shape, device), device.is_cuda() ? DType::bfloat16 : DType::float32);
  sgd.step();
  lamb.step();
}

void use_the_general_ops(const Shape& shape, Device device, DType dtype) {
  const Shape patches = shape.with_space({1, std::min<Index>(shape.h, 32), std::min<Index>(shape.w, 32)});
  nn::Sequential layers{nn::Conv(shape.c, shape.c, {.groups = shape.c}), nn::LayerNorm(shape.c), nn::gelu,
                        nn::Dropout(0.1F), nn::SpectralConv(shape.c, shape.c, 2, cube(2, 4))};
  layers.initialize(device);
  const DryRun dry_run;
  const Tensor x = layers(track(Tensor::empty(shape, device, dtype)));
  const Tensor tokens = track(Tensor::empty(patches, device, dtype));
  backward(nn::mean(nn::pixel_unshuffle(x, cube(2, 2))) + nn::mean(nn::attention(tokens, tokens, tokens)));
}

/// Returns a key that distinguishes the calls of a kernel.
std::string key_of(const kernels::Table& table, const kernels::Call& call) {
  std::string key = table.name();
  if (call.signature.settings != nullptr) key += fmt::format("{}", call.signature.settings(call.args).numbers);
  for (const kernels::Operand& operand : call.signature.operands(call.args)) {
    key += operand.present() ? fmt::format("{}{}", operand.shape, operand.accumulate) : "-";
  }
  return key;
}

}  // namespace

std::vector<RecordedCall> record_calls(Device device, DType dtype, bool tiny) {
  std::vector<RecordedCall> calls;
  std::set<std::string> seen;
  const auto record = [&](const std::string& workload, const std::function<void()>& work) {
    const auto keep = [&](kernels::Table& table, const kernels::Call& call) {
      if (!seen.insert(key_of(table, call)).second) return;
      std::vector<void*> addresses;
      for (const kernels::Operand& operand : call.signature.operands(call.args)) addresses.push_back(operand.data);
      RecordedCall& kept = calls.emplace_back(workload, &table, call, call.signature.moved_to(call.args, addresses));
      kept.call.args = kept.args.get();
    };
    kernels::Table::watch(keep, work);
    Pool::of(device).trim();
  };

  const auto shape_of = [&](const Preset& preset) {
    if (tiny) return Shape::of(1, cube(preset.dimensions, 8), 3);
    return device.is_cuda() ? preset.on_gpu : preset.on_cpu;
  };
  // The CPU's fields are float32 in bf16 too, so there the variants of both precisions stand side by side.
  const bool rounds = device.is_cuda() ? dtype == DType::bfloat16 : nn::can_run(nn::Precision::bf16, device);
  const nn::Precision precision = rounds ? nn::Precision::bf16 : nn::Precision::fp32;
  for (const Preset& preset : presets) {
    record(preset.name, [&] { train(preset, shape_of(preset), device, precision); });
    const nn::Unfused unfused;
    record(fmt::format("{}-unfused", preset.name), [&] { train(preset, shape_of(preset), device, precision); });
  }
  record("other", [&] { use_the_other_ops(shape_of(presets[0]).with_channels(16), device, dtype); });
  record("general", [&] { use_the_general_ops(shape_of(presets[0]).with_channels(16), device, dtype); });
  return calls;
}

}  // namespace whorl::bench
