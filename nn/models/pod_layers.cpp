#include <whorl/core/check.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/pod_layers.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/layout.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace whorl::nn {
namespace {

// Each tile is one cell of a strided convolution. A field that is a single tile is flattened instead, which spares the
// kernels a filter of the field's size.

Tensor tiles_to_cells(const Tensor& field, const Tensor& weight) {
  const Shape& kernel = weight.shape();
  const Tensor padded = pad_to_multiple(field, kernel.space());
  if (padded.shape().space() != kernel.space()) return conv(padded, weight, {.stride = kernel.space()});
  const Index length = kernel.size() / kernel.n;
  return conv(reshape(padded, {.n = field.shape().n, .c = length}), reshape(weight, {.n = kernel.n, .c = length}));
}

Tensor cells_to_tiles(const Tensor& cells, const Tensor& weight) {
  const Shape& kernel = weight.shape();
  if (volume(cells.shape().space()) > 1) return conv_transpose(cells, weight, {.stride = kernel.space()});
  const Tensor flat = conv_transpose(cells, reshape(weight, {.n = kernel.n, .c = kernel.size() / kernel.n}));
  return reshape(flat, kernel.with_samples(cells.shape().n));
}

Tensor flattened(const Tensor& x) { return reshape(x, {.n = x.shape().n, .c = x.shape().with_samples(1).size()}); }

/// The network takes a sample only if its squared error is below this share of the POD's. The samples of one flow then
/// all have latents of one kind.
constexpr double clearly_lower = 0.8;

/// Returns each sample's squared error. Masked values are exactly 0 in the field, and do not count.
std::vector<double> squared_errors(const std::vector<float>& field, const Tensor& restored) {
  const std::vector<float> values = restored.values();
  const Index size = restored.shape().with_samples(1).size();
  std::vector<double> sums(restored.shape().n);
  for (Index n = 0; n < std::ssize(sums); ++n) {
    for (Index i = n * size; i < (n + 1) * size; ++i) sums[n] += field[i] == 0 ? 0 : std::pow(values[i] - field[i], 2);
  }
  return sums;
}

/// Returns the samples of `second` where `takes_second` is set, and elsewhere those of `first`.
std::vector<float> chosen_samples(const Tensor& first, const Tensor& second, const std::vector<bool>& takes_second) {
  std::vector<float> values = first.values();
  const std::vector<float> others = second.values();
  const Index size = first.shape().with_samples(1).size();
  for (Index n = 0; n < first.shape().n; ++n) {
    if (takes_second[n]) std::copy_n(&others[n * size], size, &values[n * size]);
  }
  return values;
}

}  // namespace

PodLayers::PodLayers(const Architecture& architecture)
    : field_(architecture.pod_field),
      periodic_(architecture.periodic),
      latent_(architecture.latent_shape(Shape::of(1, field_, architecture.channels))) {
  Index total = 0;
  for (const PodStage& stage : architecture.pod_stages) {
    const Extent grid = each_axis([&](int axis) { return divide_up(field_[axis], stage.patch[axis]); });
    const io::AxisSet overlaps = each_axis([&](int axis) { return stage.overlaps && grid[axis] > 1; });
    const Index inputs = stage.modes * (1 + 2 * std::ranges::count(overlaps, true)) + 1;
    const auto fixed = [&](const char* name, const Shape& shape, int stored_axes) {
      return &declare(fmt::format("{}.{}", codes_.size(), name),
                      {.shape = shape, .stored_axes = stored_axes, .learned = false});
    };
    const Shape tile = Shape::of(1, stage.patch, architecture.channels);
    const int axes = 2 + architecture.dimensions;
    const Variable* decoder = fixed("decoder", tile.with_samples(inputs), axes);
    codes_.push_back({.patch = stage.patch,
                      .coefficients = Shape::of(1, grid, stage.modes),
                      .overlaps = overlaps,
                      .encoder = stage.is_tied ? decoder : fixed("encoder", tile.with_samples(stage.modes), axes),
                      .bias = fixed("bias", {.c = stage.modes}, 1),
                      .decoder = decoder});
    total += codes_.back().coefficients.size();
  }
  require(total <= latent_.size(), "The POD of this cae has more coefficients than its latent has values.");
  // A short latent cannot spare a coefficient, and the users of a dense one write latents of their own.
  can_choose_ = !architecture.is_dense() && (total < latent_.size() || total >= 128);
}

Tensor PodLayers::encode(const Tensor& field, Autoencoder& network) const {
  Tensor by_pod = to_coefficients(field);
  if (!can_choose_) return by_pod;
  const Tensor by_network = network.encode_tile(field);
  const std::vector<float> truth = field.values();
  const std::vector<double> pod_errors = squared_errors(truth, from_coefficients(by_pod));
  const std::vector<double> network_errors = squared_errors(truth, network.decode_tile(by_network, field_));

  std::vector<bool> takes_network(pod_errors.size());
  for (std::size_t n = 0; n < pod_errors.size(); ++n)
    takes_network[n] = network_errors[n] < clearly_lower * pod_errors[n];
  std::vector<float> values = chosen_samples(by_pod, by_network, takes_network);
  for (std::size_t n = 0; n < takes_network.size(); ++n) {
    if (float& last = values[(n + 1) * latent_.size() - 1]; takes_network[n] && last == 0) last = 1e-6F;
  }
  return Tensor::from_values(by_pod.shape(), values, field.device());
}

Tensor PodLayers::decode(const Tensor& latent, Autoencoder& network) const {
  if (!can_choose_) return from_coefficients(latent);
  const std::vector<float> values = latent.values();
  std::vector<bool> takes_network(latent.shape().n);
  for (std::size_t n = 0; n < takes_network.size(); ++n) takes_network[n] = values[(n + 1) * latent_.size() - 1] != 0;
  if (std::ranges::count(takes_network, true) == 0) return from_coefficients(latent);
  const Tensor by_network = network.decode_tile(latent, field_);
  return Tensor::from_values(by_network.shape(), chosen_samples(from_coefficients(latent), by_network, takes_network),
                             latent.device());
}

Tensor PodLayers::to_coefficients(const Tensor& field) const {
  Tensor remainder = cast(field, widened(field.dtype()));
  Tensor latent;
  for (const Code& code : codes_) {
    const Tensor& weight = code.encoder->value;
    const Tensor modes = weight.alias(weight.shape().with_samples(code.coefficients.c));
    const Tensor coefficients = add_bias(tiles_to_cells(remainder, modes), code.bias->value);
    if (&code != &codes_.back()) remainder = add(remainder, scale(restore(code, coefficients), -1));
    latent = latent.defined() ? concatenate(latent, flattened(coefficients)) : flattened(coefficients);
  }
  if (can_choose_ && latent.shape().c == latent_.size()) latent = take_channels(latent, 0, latent_.size() - 1);
  const Index samples = field.shape().n;
  if (const Index unused = latent_.size() - latent.shape().c; unused > 0)
    latent = concatenate(latent, Tensor::zeros({.n = samples, .c = unused}, field.device()));
  return reshape(latent, latent_.with_samples(samples));
}

Tensor PodLayers::from_coefficients(const Tensor& latent) const {
  const Tensor all = flattened(cast(latent, widened(latent.dtype())));
  Tensor field;
  Index first = 0;
  for (const Code& code : codes_) {
    const Tensor own = take_channels(all, first, code.coefficients.size());
    const Tensor part = restore(code, reshape(own, code.coefficients.with_samples(latent.shape().n)));
    field = field.defined() ? add(field, part) : part;
    first += code.coefficients.size();
  }
  return field;
}

Tensor PodLayers::restore(const Code& code, const Tensor& coefficients) const {
  const Shape& shape = coefficients.shape();
  const Boundaries edges = each_axis([&](int axis) { return periodic_[axis] ? Boundary::periodic : Boundary::zero; });
  Tensor inputs = coefficients;
  for (int axis = 0; axis < 3; ++axis) {
    if (!code.overlaps[axis]) continue;
    const auto along = [&](Index cells) { return each_axis([&](int other) { return other == axis ? cells : 0; }); };
    const Tensor padded = pad(coefficients, {.before = along(1), .after = along(1)}, edges);
    for (const Index start : {0, 2}) inputs = concatenate(inputs, crop(padded, along(start), shape.space()));
  }
  const Tensor ones = coefficients.sibling(Shape::of(shape.n, shape.space(), 1));
  fill(ones, 1);
  return crop(cells_to_tiles(concatenate(inputs, ones), code.decoder->value), {}, field_);
}

std::unique_ptr<Autoencoder> with_pod(const Autoencoder& model, const physics::RefinedPod& codes, const Extent& field) {
  std::map<std::string, std::vector<float>> weights;
  for (const auto& [name, variable] : model.variables()) weights[name] = variable->value.values();

  Architecture architecture = model.architecture();
  architecture.pod_field = codes.empty() ? Extent{} : field;
  architecture.pod_stages.clear();
  for (const physics::LinearCode& code : codes) {
    const std::string prefix = fmt::format("pod.{}.", architecture.pod_stages.size());
    weights[prefix + "encoder"] = code.encoder.values;
    weights[prefix + "bias"] = code.bias;
    weights[prefix + "decoder"] = code.decoder.values;
    const bool is_tied =
        std::equal(code.encoder.values.begin(), code.encoder.values.end(), code.decoder.values.begin());
    architecture.pod_stages.push_back(
        {.patch = code.patch, .modes = code.encoder.count(), .overlaps = code.overlaps, .is_tied = is_tied});
  }

  std::unique_ptr<Autoencoder> copy = Autoencoder::create(architecture);
  copy->initialize(model.variables().front().second->value.device(), {.precision = model.precision()});
  for (const auto& [name, variable] : copy->variables()) variable->assign(weights.at(name));
  copy->set_training(false);
  return copy;
}

}  // namespace whorl::nn
