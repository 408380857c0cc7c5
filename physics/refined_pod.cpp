#include <whorl/core/progress_meter.h>
#include <whorl/physics/refined_pod.h>

#include <algorithm>
#include <numeric>

namespace whorl::physics {
namespace {

/// A refinement must lower the error by this factor, since it adds weights or moves away from the plain POD.
constexpr double worthwhile = 0.99;

Fields difference(Fields fields, const Fields& other) {
  std::ranges::transform(fields.values, other.values, fields.values.begin(), std::minus());
  return fields;
}

/// Multiplies channels-last values by each channel's weight, raised to `power`.
std::vector<float> weighted(std::vector<float> values, const std::vector<double>& weights, int power) {
  std::vector<float> factors;
  factors.reserve(weights.size());
  for (const double weight : weights) factors.push_back(static_cast<float>(std::pow(weight, power)));
  for (std::size_t cell = 0; cell < values.size(); cell += factors.size()) {
    for (std::size_t c = 0; c < factors.size(); ++c) values[cell + c] *= factors[c];
  }
  return values;
}

/// Returns the code of a POD that was fitted to fields whose channels were multiplied by `weights`.
LinearCode code_of(const PatchPod& pod, const std::vector<double>& weights) {
  const Index length = pod.modes.length;
  std::vector<float> bias = project({.length = length, .values = pod.mean}, pod.modes).values;
  std::ranges::transform(bias, bias.begin(), std::negate());
  std::vector<float> rows = pod.modes.values;
  rows.insert(rows.end(), pod.mean.begin(), pod.mean.end());
  return {.patch = pod.patch,
          .encoder = {.length = length, .values = weighted(pod.modes.values, weights, 1)},
          .bias = bias,
          .decoder = {.length = length, .values = weighted(rows, weights, -1)}};
}

/// Returns the factors of the decoder's rows, for each tile.
Rows decoder_inputs(const LinearCode& code, const Rows& tiles, const Extent& field, const io::AxisSet& periodic) {
  Rows own = project(tiles, code.encoder);
  for (Index tile = 0; tile < own.count(); ++tile)
    std::ranges::transform(own[tile], code.bias, own[tile].begin(), std::plus());

  const Extent grid = each_axis([&](int axis) { return divide_up(field[axis], code.patch[axis]); });
  const Extent step{grid[1] * grid[2], grid[2], 1};
  std::vector<float> inputs;
  for (Index tile = 0; tile < own.count(); ++tile) {
    inputs.insert(inputs.end(), own[tile].begin(), own[tile].end());
    for (int axis = 0; axis < 3 && code.overlaps; ++axis) {
      if (grid[axis] == 1) continue;
      const Index place = tile / step[axis] % grid[axis];
      for (const Index next : {place - 1, place + 1}) {
        const Index wrapped = (next + grid[axis]) % grid[axis];
        const std::span<const float> neighbour = own[tile + (wrapped - place) * step[axis]];
        for (const float value : neighbour) inputs.push_back(next == wrapped || periodic[axis] ? value : 0);
      }
    }
    inputs.push_back(1);
  }
  return {.length = std::ssize(inputs) / own.count(), .values = std::move(inputs)};
}

class Refinement {
 public:
  Refinement(const PatchPod& start, const PodData& data, const io::AxisSet& periodic)
      : data_(data), periodic_(periodic), codes_{code_of(start, {1})}, errors_(errors_of(codes_)) {}

  /// VRMSE is a mean of square roots, which is minimised by weighting each channel's squares by one over its error.
  void weight_channels(const PatchPod& start) {
    for (int pass = 0; pass < 3; ++pass) {
      std::vector<double> weights(errors_.vrmse.size());
      for (std::size_t c = 0; c < weights.size(); ++c)
        weights[c] = errors_.spread[c] > 0 ? 1 / errors_.spread[c] / std::sqrt(errors_.vrmse[c] + 1e-4) : 1;
      if (std::ranges::max(weights) < 1.25 * std::ranges::min(weights)) return;
      Fields fields = data_.unshared();
      fields.values = weighted(std::move(fields.values), weights, 1);
      if (!keep_if_better({code_of(PatchPod::fit(fields, start.kind, start.patch, start.modes.count()), weights)}))
        return;
    }
  }

  /// The modes are fitted to the remainder and, with as much weight, to the fields. The remainder of a flow that the
  /// snapshots did not cover is more like a field than like the remainder of the training data.
  void code_remainder(const Extent& patch, Index modes) {
    const Fields fields = some_training_fields(patch);
    Fields both = difference(fields, reconstruct(codes_, fields, periodic_));
    const auto energy = [](const Fields& of) {
      return std::inner_product(of.values.begin(), of.values.end(), of.values.begin(), 1e-30);
    };
    const std::vector<float> scaled = weighted(fields.values, {std::sqrt(energy(both) / energy(fields))}, 1);
    both.values.insert(both.values.end(), scaled.begin(), scaled.end());
    both.shape.n *= 2;

    PatchPod pod = PatchPod::fit(both, PatchPod::Kind::aligned, patch, modes);
    std::ranges::fill(pod.mean, 0);
    if (pod.modes.count() == 0) return;
    // Without a mean this is a projection, which cannot raise the error.
    codes_.push_back(code_of(pod, {1}));
  }

  /// Regresses each tile's error on the coefficients of its neighbours.
  void overlap_tiles() {
    LinearCode overlapping = codes_.front();
    overlapping.overlaps = true;
    const Fields fields = some_training_fields(overlapping.patch);
    Rows inputs =
        decoder_inputs(overlapping, cut_into_patches(fields, overlapping.patch), fields.shape.space(), periodic_);
    if (inputs.length > 2048) return;
    Rows errors = cut_into_patches(difference(fields, reconstruct(codes_, fields, periodic_)), overlapping.patch);
    tame_outliers(inputs, &errors);

    const Rows plain = codes_.front().decoder;
    const std::array ridges{1.0, 0.05, 0.002};
    for (Rows& decoder : ridge_regressions(inputs, errors, ridges)) {
      for (Index row = 0; row < plain.count(); ++row) {
        const std::span<float> sum = decoder[row + 1 < plain.count() ? row : decoder.count() - 1];
        std::ranges::transform(sum, plain[row], sum.begin(), std::plus());
      }
      overlapping.decoder = std::move(decoder);
      keep_if_better({overlapping});
    }
  }

  const RefinedPod& codes() const { return codes_; }
  double error() const { return errors_.mean_vrmse(); }

 private:
  ChannelErrors errors_of(const RefinedPod& codes) const {
    return {data_.validation, reconstruct(codes, data_.validation, periodic_)};
  }

  bool keep_if_better(RefinedPod codes) {
    const ChannelErrors errors = errors_of(codes);
    const bool is_better = errors.mean_vrmse() < worthwhile * errors_.mean_vrmse();
    if (is_better) std::tie(codes_, errors_) = std::pair(std::move(codes), errors);
    return is_better;
  }

  /// Returns training fields with several thousand tiles in all, and none of the validation fields.
  Fields some_training_fields(const Extent& patch) const {
    return spread_samples(data_.unshared(), divide_up(8192, patches_in(data_.field.space(), patch)));
  }

  const PodData& data_;
  io::AxisSet periodic_;
  RefinedPod codes_;
  ChannelErrors errors_;
};

}  // namespace

Fields LinearCode::reconstruct(const Fields& fields, const io::AxisSet& periodic) const {
  const Rows inputs =
      decoder_inputs(*this, cut_into_patches(zero_filled(fields), patch), fields.shape.space(), periodic);
  return join_patches(expand(inputs, decoder), patch, fields.shape);
}

Fields reconstruct(const RefinedPod& codes, const Fields& fields, const io::AxisSet& periodic) {
  Fields sum = codes.front().reconstruct(fields, periodic);
  for (const LinearCode& code : std::span(codes).subspan(1)) {
    const Fields more = code.reconstruct(difference(zero_filled(fields), sum), periodic);
    std::ranges::transform(sum.values, more.values, sum.values.begin(), std::plus());
  }
  return sum;
}

RefinedPod refine(const PodBaseline& baseline, const PodData& data, Index coefficients, const io::AxisSet& periodic) {
  const Extent field = data.field.space();
  const PatchPod start = baseline.for_fields(field, coefficients);
  if (start.modes.count() == 0) return {};
  ProgressMeter meter("Refining POD", 2);
  Refinement refinement(start, data, periodic);
  if (refinement.error() < negligible_vrmse) return refinement.codes();
  refinement.weight_channels(start);
  meter.advance();

  if (patches_in(field, start.patch) > 1) {
    refinement.overlap_tiles();
  } else {
    const Extent patch = baseline.for_any_size.patch;
    const Index modes = (coefficients - start.modes.count()) / patches_in(field, patch);
    if (modes > 0 && patch != field) refinement.code_remainder(patch, modes);
  }
  meter.advance();
  return refinement.codes();
}

}  // namespace whorl::physics
