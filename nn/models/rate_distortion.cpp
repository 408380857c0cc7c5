#include <whorl/core/autograd.h>
#include <whorl/nn/models/cae.h>
#include <whorl/nn/models/rate_distortion.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/noise.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/physics/patches.h>

#include <cmath>

namespace whorl::nn {
namespace {

/// Returns the mean over the pieces and channels of their standard deviations.
double usual_spread(const physics::Fields& pieces) {
  const Shape& shape = pieces.shape;
  const auto cells = static_cast<double>(volume(shape.space()));
  double total = 0;
  for (Index i = 0; i < shape.n * shape.c; ++i) {
    double sum = 0;
    double squares = 0;
    for (Index cell = 0; cell < volume(shape.space()); ++cell) {
      const double value = pieces.values[(i / shape.c * volume(shape.space()) + cell) * shape.c + i % shape.c];
      sum += value;
      squares += value * value;
    }
    total += std::min(std::sqrt(std::max(squares / cells - sum * sum / cells / cells, 0.0)), 3.0);
  }
  return total / static_cast<double>(shape.n * shape.c);
}

/// Returns the step at which rounding these coefficients makes an r.m.s. error.
double step_for(const physics::Rows& coefficients, Index values, double error) {
  double step = 16 * error;
  for (int halving = 0; halving < 8; ++halving) {
    const double factor = std::pow(4, std::ldexp(1, -halving));
    double squares = 0;
    for (const double value : coefficients.values) squares += std::pow(value - step * std::nearbyint(value / step), 2);
    step = squares > error * error * static_cast<double>(values) ? step / factor : step * factor;
  }
  return step;
}

/// Compares the gradients of some successive samples in a box at their middle, since the small scales take the bits.
bool are_successive_samples_alike(const io::Dataset& data, const io::Normalization& normalization) {
  const Extent field = data.smallest_extent();
  io::Box box{.size =
                  each_axis([&](int axis) { return std::min<Index>(field[axis], data.dimensions() == 3 ? 32 : 128); })};
  box.origin = each_axis([&](int axis) { return (field[axis] - box.size[axis]) / 2; });
  const std::size_t channels = data.channels().size();
  std::array<std::vector<float>, 2> pair;
  pair.fill(std::vector<float>(volume(box.size) * channels));
  const Index count = std::min<Index>(data.size() - 1, 16);
  Index alike = 0;
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < 2; ++k) data.read(i * (data.size() - 1) / count + k, box, normalization, pair[k].data());
    double change = 0;
    double size = 0;
    for (std::size_t k = channels; k < pair[0].size(); ++k) {
      const double before = pair[0][k] - pair[0][k - channels];
      const double after = pair[1][k] - pair[1][k - channels];
      if (std::isnan(before + after) || k / channels % box.size[2] == 0) continue;
      change += (after - before) * (after - before);
      size += before * before + after * after;
    }
    alike += 2 * change < size ? 1 : 0;
  }
  return 2 * alike > count;
}

}  // namespace

RateEstimate::RateEstimate(const io::Dataset& data, const io::Normalization& normalization, double vrmse)
    : are_frames_alike(are_successive_samples_alike(data, normalization)) {
  const Index channels = std::ssize(data.channels());
  Index side = data.dimensions() == 1 ? 32 : 8;
  while (side > 2 && volume(cube(data.dimensions(), side)) * channels > 512) side /= 2;
  const Extent patch = each_axis([&](int axis) { return std::min(side, data.smallest_extent()[axis]); });
  const physics::Fields pieces = physics::read_pieces(data, normalization, patch);
  const physics::Rows patches = physics::cut_into_patches(physics::draw_patches(pieces, patch, 2048), patch);
  const physics::Rows coefficients =
      physics::project(patches, physics::leading_modes(patches, std::min<Index>(patches.length, 512)));
  step = step_for(coefficients, std::ssize(patches.values), vrmse * std::max(usual_spread(pieces), 1e-3));

  std::vector<Index> nonzero(coefficients.length);
  for (std::size_t i = 0; i < coefficients.values.size(); ++i)
    nonzero[i % nonzero.size()] += std::abs(coefficients.values[i]) > step / 2 ? 1 : 0;
  const Index used = std::ranges::count_if(nonzero, [&](Index count) { return 25 * count > patches.count(); });
  ratio = std::max(static_cast<double>(patches.length) / static_cast<double>(std::max(used, channels_for_bytes)), 1.0);
}

Loss rate_distortion(Autoencoder& model, LatentPrior& prior, const io::Batch& batch, const Penalty& penalty,
                     bool is_training) {
  const DType type = batch.input.dtype();
  const Tensor encoded = model.encode(cast(batch.target, type));
  const Tensor latent = cast(encoded, DType::float32);

  // Most samples get a step near the usual one, and a few are coded without the frame before.
  const auto draw = [&] { return rand_like(latent, {.n = latent.shape().n}); };
  const bool is_pair = batch.input.data() != batch.target.data();
  const float share_without_previous = is_training ? 0.15F : -1;
  LatentPrior::Context context{.octaves = 0 * draw(), .has_previous = draw() > (is_pair ? share_without_previous : 1)};
  if (is_training) {
    const Tensor side = 2 * draw() - 1;
    context.octaves = fuse([&] {
      return side * side * side * side * where(side > 0, PriorLayout::highest_octave, PriorLayout::lowest_octave);
    });
  }
  const Tensor step = prior.step_at(context.octaves);
  if (PriorLayout(model.architecture()).sees_previous) {
    const NoGradient no_gradient;
    context.previous = step * round(cast(model.encode(batch.input), DType::float32) / step);
  }
  const auto [rounded, bits] = prior.quantize(latent, context);
  const Tensor restored = cast(model.decode(cast(rounded, encoded.dtype()), extent_of(batch.target)), DType::float32);

  // Rounding is at its best where a squared step is worth 6 / ln 2 bits. The Huber loss is half of a square, and is
  // given errors in double steps, so that only outliers reach its linear part.
  const Tensor& truth = batch.target;
  const Tensor error = penalty(fuse([&] { return truth + (restored - truth) / (2 * step); }), batch);
  const auto sample_size = [](const Tensor& x) { return static_cast<float>(x.shape().with_samples(1).size()); };
  return {{"bits", sample_size(latent) / sample_size(truth) * mean(bits)},
          {"error", 48 / std::numbers::ln2_v<float> * error}};
}

void round_weights(const Network& model) {
  const double target = model.architecture().option(target_vrmse_key);
  for (const auto& [name, variable] : model.variables()) {
    if (!variable->learned) continue;
    std::vector<float> values = variable->value.values();
    double squares = 0;
    for (const double value : values) squares += value * value;
    const double usual = std::sqrt(squares / static_cast<double>(values.size()));
    if (!std::isnormal(usual)) continue;
    const double unit = std::ldexp(1, std::ilogb(usual * std::min(target, 0.04) / 4));
    for (float& value : values) value = static_cast<float>(unit * std::round(value / unit)) + 0.0F;
    variable->assign(values);
  }
}

}  // namespace whorl::nn
