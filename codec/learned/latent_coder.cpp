#include <whorl/codec/learned/latent_coder.h>
#include <whorl/codec/values/short_number.h>
#include <whorl/core/check.h>

namespace whorl::codec {
namespace {

using exact::Numbers;

/// Libraries' exponentials differ in their last bits. This one has only operations that IEEE 754 rounds in one way.
double plain_exp(double x) {
  double power = 1 + x / 256 * (1 + x / 512);
  for (int i = 0; i < 8; ++i) power *= power;
  return power;
}

/// Returns about the mean magnitude of a logistic variable of this scale, once it is rounded.
float expected_magnitude(double scale) {
  const double ratio = 0.17 / scale;
  return static_cast<float>(1.386 * scale / (1 + ratio * ratio * ratio));
}

/// Where 0 is likely, it is worth a larger error.
Index rounded_steps(double distance, float expected) {
  distance = std::min(std::max(-0x1p24, distance), 0x1p24);
  return std::lrint(distance - std::copysign(0.2 / (1 + 4 * expected), distance));
}

void add_to(Numbers& sums, const Numbers& other) {
  std::ranges::transform(sums.values, other.values, sums.values.begin(), std::plus());
}

/// Returns some cells' channels, as one row.
Numbers cells_at(const Numbers& all, std::span<const Index> cells) {
  Numbers some{.shape = {.w = std::ssize(cells), .c = all.shape.c}};
  some.values.reserve(some.shape.size());
  for (const Index cell : cells) {
    const auto first = all.values.begin() + cell * all.shape.c;
    some.values.insert(some.values.end(), first, first + all.shape.c);
  }
  return some;
}

bool is_like(std::span<const float> latent, std::span<const float> previous) {
  double product = 0;
  double squares = 0;
  for (std::size_t i = 0; i < latent.size(); ++i) {
    product += double{latent[i]} * previous[i];
    squares += double{latent[i]} * latent[i] + double{previous[i]} * previous[i];
  }
  return 8 * product > squares;
}

}  // namespace

/// Codes one frame's latent after another.
template <class Coder>
class LatentCoder::FrameCoder {
 public:
  FrameCoder(const LatentCoder& model, Coder& coder, const Shape& shape, double step)
      : model_(model), coder_(coder), shape_(shape), rounded_(shape.size()) {
    const ShortNumber coded = ShortNumber::below(step).code_with(coder);
    step_ = std::clamp(coded.value(), 0x1p-40, 0x1p40);
    octaves_ = static_cast<float>(coded.code - ShortNumber::below(model.usual_step_).code) / ShortNumber::octave;
    octaves_ = std::clamp(octaves_, nn::PriorLayout::lowest_octave, nn::PriorLayout::highest_octave);
    for (Index cell = 0; cell < shape.cells(); ++cell)
      colours_[(cell % shape.w + cell / shape.w % shape.h + cell / shape.w / shape.h) % 2].push_back(cell);
  }

  /// Returns the rounded latent.
  std::span<const float> code(std::span<const float> latent) {
    const bool has_previous = model_.layout_.sees_previous &&
                              coder_.code(Coder::is_encoder && is_like(latent, rounded_) ? 1 : 0, has_previous_) != 0;
    if (!has_previous) std::ranges::fill(rounded_, 0);
    Numbers state = model_.context_(context(has_previous));
    carried_ = {.shape = shape_, .values = std::vector<double>(shape_.size())};
    if (model_.previous_mean_) {
      for (Index i = 0; i < shape_.size(); ++i)
        carried_.values[i] = exact::to_activation(rounded_[i] / model_.spreads_[i % shape_.c]);
      carried_ = (*model_.previous_mean_)(carried_);
    }
    for (const Group& group : model_.groups_) {
      Numbers features{.shape = shape_.with_channels(2 * group.channels.count)};
      features.values.resize(features.shape.size());
      code_cells(group, state, colours_[0], latent, features);
      Numbers with_white = group.white_cells(features);
      add_to(with_white, state);
      code_cells(group, with_white, colours_[1], latent, features);
      if (group.all_cells) add_to(state, (*group.all_cells)(features));
    }
    return rounded_;
  }

 private:
  /// Writes a value's two features, `count` apart.
  void write_features(Index cell, Index channel, Index count, double* features) const {
    const float value = rounded_[cell * shape_.c + channel];
    features[0] = exact::to_activation(value / model_.spreads_[channel]);
    features[count] =
        exact::to_activation(2 * std::sqrt(std::sqrt(std::abs(value) / static_cast<float>(step_) + 1)) - 2);
  }

  Numbers context(bool has_previous) const {
    const bool sees_previous = model_.layout_.sees_previous;
    Numbers known{.shape = shape_.with_channels(sees_previous ? 3 + 2 * shape_.c : 2)};
    known.values.resize(known.shape.size());
    for (Index cell = 0; cell < shape_.cells(); ++cell) {
      double* const own = &known.values[cell * known.shape.c];
      own[0] = exact::to_activation(1);
      own[1] = exact::to_activation(octaves_);
      if (!has_previous) continue;
      own[2] = own[0];
      for (Index c = 0; c < shape_.c; ++c) write_features(cell, c, shape_.c, own + 3 + c);
    }
    return known;
  }

  void code_cells(const Group& group, const Numbers& state, std::span<const Index> cells, std::span<const float> latent,
                  Numbers& features) {
    const Numbers outputs = group.output(exact::silu(group.mix(exact::silu(cells_at(state, cells)))));
    const auto [first, count] = group.channels;
    const double* output = outputs.values.data();
    // Only the middle loop is serial, so the others run on vectors.
    std::vector<double> means(count);
    std::vector<float> magnitudes(count);
    for (const Index cell : cells) {
      const Index place = cell * shape_.c + first;
      for (Index c = 0; c < count; ++c) {
        const double spread = model_.spreads_[first + c];
        const double exponent = std::min(std::max(-12.0, 2 * exact::to_number(output[count + c])), 6.0);
        means[c] = exact::to_number(carried_.values[place + c] + output[c]) * spread;
        magnitudes[c] = expected_magnitude(nn::PriorLayout::least_scale + 0.5 * spread / step_ * plain_exp(exponent));
      }
      for (Index c = 0; c < count; ++c) {
        const Index steps =
            Coder::is_encoder ? rounded_steps((latent[place + c] - means[c]) / step_, magnitudes[c]) : 0;
        rounded_[place + c] =
            static_cast<float>(means[c] + step_ * static_cast<double>(integers_.code(coder_, steps, magnitudes[c])));
      }
      for (Index c = 0; c < count; ++c) write_features(cell, first + c, count, &features.values[2 * count * cell + c]);
      output += 2 * count;
    }
  }

  const LatentCoder& model_;
  Coder& coder_;
  Shape shape_;
  double step_;
  float octaves_;
  std::array<std::vector<Index>, 2> colours_;  // the white cells and the black ones
  std::vector<float> rounded_;
  Numbers carried_;  // the share of the means that is linear in the previous frame
  IntegerCoder integers_;
  SymbolTable<2> has_previous_;
};

LatentCoder::LatentCoder(const nn::TrainedModel& model)
    : layout_(model.network->architecture()),
      channels_(std::ssize(model.channels)),
      decoder_(model),
      spreads_(exact::values_of(*model.network, "prior.spreads")),
      usual_step_(exact::values_of(*model.network, "prior.step").at(0) *
                  model.network->architecture().option(nn::target_vrmse_key)),
      context_(*model.network, "prior.context", layout_.neighbours) {
  const nn::Module& network = *model.network;
  if (layout_.sees_previous) previous_mean_.emplace(network, "prior.previous_mean", layout_.neighbours);
  for (const Range& channels : layout_.groups) {
    const auto layer = [&](const char* name, const nn::ConvOptions& options) {
      return exact::Layer(network, fmt::format("prior.{}.{}", groups_.size(), name), options);
    };
    const bool is_last = channels.end() == std::ssize(spreads_);
    groups_.push_back({.channels = channels,
                       .white_cells = layer("white_cells", layout_.neighbours),
                       .all_cells = is_last ? std::nullopt : std::optional(layer("all_cells", layout_.neighbours)),
                       .mix = layer("mix", {}),
                       .output = layer("output", {})});
  }
}

template <class Coder>
std::vector<std::vector<double>> LatentCoder::code(Coder& coder, const io::Box& box, Index frames,
                                                   std::span<const float> latents, double step) const {
  const Shape shape = decoder_.latent_shape(Shape::of(1, box.size, channels_));
  const Index cells = volume(box.size);
  FrameCoder<Coder> frame_coder(*this, coder, shape, step);
  std::vector<std::vector<double>> estimates(channels_);
  for (std::vector<double>& estimate : estimates) estimate.resize(frames * cells);
  for (Index frame = 0; frame < frames; ++frame) {
    const std::span latent = Coder::is_encoder ? latents.subspan(frame * shape.size(), shape.size()) : latents;
    const std::vector<double> values = decoder_.decode(frame_coder.code(latent), box);
    for (Index c = 0; c < channels_; ++c) {
      for (Index cell = 0; cell < cells; ++cell) estimates[c][frame * cells + cell] = values[cell * channels_ + c];
    }
  }
  return estimates;
}

template std::vector<std::vector<double>> LatentCoder::code(RangeEncoder&, const io::Box&, Index,
                                                            std::span<const float>, double) const;
template std::vector<std::vector<double>> LatentCoder::code(RangeDecoder&, const io::Box&, Index,
                                                            std::span<const float>, double) const;

}  // namespace whorl::codec
