#include <whorl/core/check.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/optim/variance_sgd.h>

namespace whorl::nn {
namespace {

constexpr float average_decay = 0.95F;
/// A weak signal's estimate is itself mostly noise, and must not stop a layer for good.
constexpr float least_share = 0.05F;

// The rows of the averages. The first is aligned, which lets the kernel that scales by it read 16 bytes at a time.
constexpr Index shares_row = 0;
constexpr Index signals_row = 1;
constexpr Index variances_row = 2;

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

VarianceSgd::VarianceSgd(const Parameters& parameters, const SgdOptions& options) : Sgd(parameters, options) {
  add_buffer("previous_gradient");
  constexpr Index block = kernels::optimizer::Tensors::block;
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
  table_ = Tensor::from_values({.w = layer_count(), .c = 2}, table, device);
  averages_ = Tensor::zeros({.c = 3 * layer_count()}, device);
  spread_ = Tensor::zeros({.c = layer_count()}, device);
}

void VarianceSgd::on_attach(const dist::Group& group) {
  all_ranks_ = dist::Communicator::create(group, spread_.device());
}

void VarianceSgd::on_step_begin(Index samples, Index micro_batches) {
  samples_ = samples;
  micro_batches_ = micro_batches;
  micro_batch_samples_.reset();
  earlier_gradients_ = {};
  if (micro_batches_ > 1) fill(spread_, 0);
}

// This measures the previous micro-batch. The last one of a step is measured bucket by bucket instead.
void VarianceSgd::on_micro_batch(Index samples) {
  if (micro_batch_samples_ && micro_batches_ > 1) {
    const Tensor& flat = gradients().buffer;
    for (const auto& entry : gradients().entries) entry.gradient.zero_if_unset();
    measure_micro_batch(flat);
    if (!earlier_gradients_.defined()) earlier_gradients_ = flat.sibling(flat.shape());
    copy(earlier_gradients_, flat, spread_.device().stream());
  }
  micro_batch_samples_ = samples;
}

// A micro-batch that holds the fraction w of the samples has added w times its own mean gradient.
void VarianceSgd::measure_micro_batch(const Tensor& bucket) const {
  const Index samples = micro_batch_samples_.value_or(0);
  if (micro_batches_ < 2 || samples == 0) return;
  const Index first = bucket.data() - gradients().buffer.data();
  kernels::run(kernels::optimizer::Lengths{
      .tensors = {.table = table_, .first = first},
      .factor = static_cast<float>(samples_) / static_cast<float>(samples),
      .values = bucket,
      .minus = earlier_gradients_.defined() ? earlier_gradients_.alias(bucket.shape(), first) : Tensor(),
      .squares = {spread_.view(), /*accumulate=*/true}});
}

void VarianceSgd::before_clipping(const Slice& slice) {
  namespace steps = kernels::optimizer;
  const steps::Tensors tensors{.table = table_, .first = slice.first};
  const Tensor previous = buffer("previous_gradient");
  const bool between_steps = micro_batches_ < 2;
  const Tensor sums = spread_.sibling({.c = (between_steps ? 2 : 1) * layer_count()});
  kernels::run(steps::Lengths{.tensors = tensors, .values = slice.gradients, .squares = row(sums, 0)});
  if (between_steps) {
    kernels::run(
        steps::Lengths{.tensors = tensors, .values = slice.gradients, .minus = previous, .squares = row(sums, 1)});
  }
  sum_over_shards(sums);
  if (!between_steps && all_ranks_) all_ranks_->sum(spread_);
  copy(previous, slice.gradients, spread_.device().stream());
  kernels::run(steps::Noise{.samples = static_cast<float>(samples_),
                            .pieces = static_cast<float>(micro_batches_),
                            .decay = average_decay,
                            .least_share = least_share,
                            .step = slice.step,
                            .squares = row(sums, 0),
                            .spread = between_steps ? row(sums, 1) : spread_,
                            .signal = row(averages_, signals_row),
                            .variance = row(averages_, variances_row),
                            .shares = row(averages_, shares_row)});
  earlier_gradients_ = {};
}

void VarianceSgd::update(const Slice& slice) {
  kernels::run(kernels::optimizer::Scale{.tensors = {.table = table_, .first = slice.first},
                                         .factors = row(averages_, shares_row),
                                         .values = slice.gradients});
  Sgd::update(slice);
}

std::vector<LayerNoise> VarianceSgd::layers() const {
  const std::vector<float> values = averages_.values();
  std::vector<LayerNoise> layers(names_.size());
  for (Index i = 0; i < layer_count(); ++i)
    layers[i] = {.name = names_[i],
                 .signal = values[signals_row * layer_count() + i],
                 .variance = values[variances_row * layer_count() + i],
                 .share = values[shares_row * layer_count() + i]};
  return layers;
}

std::vector<Metric> VarianceSgd::metrics(double learning_rate) const {
  const std::vector<LayerNoise> estimates = layers();
  std::vector<Metric> metrics{{.name = "noise_scale", .value = noise_scale(estimates)}};
  for (const LayerNoise& layer : estimates) {
    metrics.push_back({.name = "variance", .layer = layer.name, .value = layer.variance});
    metrics.push_back({.name = "rate", .layer = layer.name, .value = layer.share * learning_rate});
  }
  return metrics;
}

}  // namespace whorl::nn
