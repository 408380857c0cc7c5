#include <whorl/codec/learned/exact_decoder.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/cae.h>

namespace whorl::codec {

ExactDecoder::ExactDecoder(const nn::TrainedModel& model)
    : architecture_(model.network->architecture()), normalization_(model.normalization) {
  require(exists_for(architecture_), "The model {} has no exact decoder.", architecture_.model);
  for (std::size_t i = architecture_.stages.size(); i-- > 0;) {
    const nn::StageLayout layout(architecture_, i);
    const auto layer = [&](const char* part, const nn::ConvOptions& options, bool transposed) {
      return exact::Layer(*model.network, fmt::format("decoder.{}.{}", i, part), options, transposed);
    };
    stages_.push_back({.linear = layer("linear", layout.patches, true),
                       .hidden = layer("correction.0", layout.neighbours, false),
                       .correction = layer("correction.2", layout.patches, true),
                       .unflattened = layout.is_dense ? std::optional(layout.patch) : std::nullopt});
  }
}

std::vector<double> ExactDecoder::decode(std::span<const float> latent, const io::Box& box) const {
  const Shape field = Shape::of(1, box.size, architecture_.channels);
  exact::Numbers numbers{.shape = architecture_.latent_shape(field)};
  for (const float value : latent) numbers.values.push_back(exact::to_activation(value));
  for (const Stage& stage : stages_) {
    numbers = stage.linear(numbers, &stage.correction, exact::silu(stage.hidden(numbers)));
    numbers.shape = stage.unflattened.value_or(numbers.shape);
  }

  // From here on each operation is one that IEEE 754 rounds in one way only.
  std::vector<float> profile(normalization_.profile.empty() ? 0 : field.size());
  normalization_.add_profile(1, box, profile.data());
  std::vector<double> values(field.size());
  for (Index row = 0; row < field.d * field.h; ++row) {
    const double* const from = &numbers.values[numbers.shape.offset(0, row / field.h, row % field.h, 0)];
    for (Index i = 0, place = row * field.w * field.c; i < field.w * field.c; i += field.c) {
      for (Index c = 0; c < field.c; ++c, ++place) {
        const double stored = exact::to_number(from[i + c]) + (profile.empty() ? 0 : profile[place]);
        values[place] =
            normalization_.scale.empty() ? stored : stored * normalization_.scale[c] + normalization_.offset[c];
      }
    }
  }
  return values;
}

}  // namespace whorl::codec
