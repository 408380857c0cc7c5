#include <whorl/core/check.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/optim/gradient_noise.h>

namespace whorl::nn {
namespace {

namespace steps = kernels::optimizer;
using kernels::run;

constexpr float decay = 0.95F;
/// A weak signal's estimate is itself mostly noise, and must not stop a layer for good.
constexpr float least_share = 0.05F;

// The rows of the averages. The first is aligned, which lets the kernel that scales by it read 16 bytes at a time.
constexpr Index shares = 0;
constexpr Index signals = 1;
constexpr Index variances = 2;

}  // namespace

std::optional<double> noise_scale(std::span<const LayerNoise> layers) {
  double signal = 0;
  double variance = 0;
  for (const LayerNoise& layer : layers) {
    signal += layer.signal;
    variance += layer.variance;
  }
  return signal > 0 ? std::optional(variance / signal) : std::nullopt;
}

GradientNoise::GradientNoise(const Parameters& parameters) : gradients_(parameters.gradients()) {
  constexpr Index block = steps::Tensors::block;
  require(parameters.values().size() <= block << 24, "Gradient noise is measured for at most {} parameters.",
          block << 24);
  std::vector<float> table;
  for (const auto& [name, variable, offset] : parameters.entries()) {
    const std::size_t dot = name.rfind('.');
    const std::string layer = dot == std::string::npos ? "model" : name.substr(0, dot);
    if (names_.empty() || names_.back() != layer) names_.push_back(layer);
    table.resize(2 * names_.size());
    table[table.size() - 2] = static_cast<float>(divide_up(offset + variable.shape.size(), block));
  }
  const Device device = parameters.values().device();
  table_ = Tensor::from_values({.w = count(), .c = 2}, table, device);
  averages_ = Tensor::zeros({.c = 3 * count()}, device);
  spread_ = Tensor::zeros({.c = count()}, device);
}

void GradientNoise::begin_step(Index samples, Index pieces) {
  samples_ = samples;
  pieces_ = pieces;
  piece_samples_.reset();
  earlier_passes_ = {};
  if (pieces_ > 1) fill(spread_, 0);
}

void GradientNoise::begin_piece(Index samples) {
  if (piece_samples_ && pieces_ > 1) {
    for (const auto& entry : gradients_.entries) entry.gradient.zero_if_unset();
    measure(gradients_.buffer);
    if (!earlier_passes_.defined()) earlier_passes_ = gradients_.buffer.sibling(gradients_.buffer.shape());
    copy(earlier_passes_, gradients_.buffer, spread_.device().stream());
  }
  piece_samples_ = samples;
}

// A piece with the share w of the samples has added w times its own mean gradient.
void GradientNoise::measure(const Tensor& bucket) const {
  const Index samples = piece_samples_.value_or(0);
  if (pieces_ < 2 || samples == 0) return;
  const Index first = bucket.data() - gradients_.buffer.data();
  run(steps::Lengths{.tensors = {.table = table_, .first = first},
                     .factor = static_cast<float>(samples_) / static_cast<float>(samples),
                     .values = bucket,
                     .minus = earlier_passes_.defined() ? earlier_passes_.alias(bucket.shape(), first) : Tensor(),
                     .squares = {spread_.view(), /*accumulate=*/true}});
}

void GradientNoise::end_step(const Tensor& gradients, Index first, const Tensor& previous, const View& step,
                             const std::function<void(const Tensor&)>& sum_over_parts) {
  const steps::Tensors layers{.table = table_, .first = first};
  const bool over_time = pieces_ < 2;
  const Tensor sums = spread_.sibling({.c = (over_time ? 2 : 1) * count()});
  run(steps::Lengths{.tensors = layers, .values = gradients, .squares = row(sums, 0)});
  if (over_time)
    run(steps::Lengths{.tensors = layers, .values = gradients, .minus = previous, .squares = row(sums, 1)});
  sum_over_parts(sums);
  if (!over_time && ranks_) ranks_->sum(spread_);
  copy(previous, gradients, spread_.device().stream());
  run(steps::Noise{.samples = static_cast<float>(samples_),
                   .pieces = static_cast<float>(pieces_),
                   .decay = decay,
                   .least_share = least_share,
                   .step = step,
                   .squares = row(sums, 0),
                   .spread = over_time ? row(sums, 1) : spread_,
                   .signal = row(averages_, signals),
                   .variance = row(averages_, variances),
                   .shares = row(averages_, shares)});
  earlier_passes_ = {};
}

void GradientNoise::scale(const View& gradients, Index first) const {
  run(steps::Scale{
      .tensors = {.table = table_, .first = first}, .factors = row(averages_, shares), .values = gradients});
}

std::vector<LayerNoise> GradientNoise::layers() const {
  const std::vector<float> values = averages_.values();
  std::vector<LayerNoise> layers(names_.size());
  for (Index i = 0; i < count(); ++i)
    layers[i] = {.name = names_[i],
                 .signal = values[signals * count() + i],
                 .variance = values[variances * count() + i],
                 .share = values[shares * count() + i]};
  return layers;
}

}  // namespace whorl::nn
