// The default autoencoder. Its linear path is a chain of strided convolutions over overlapping patches, which starts as
// a patch POD of the data. Small nonlinear branches beside it start at nothing, and learn what that misses.
// It has no norms, so no sample's result depends on another's.
#include <whorl/core/check.h>
#include <whorl/nn/models/cae.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/split.h>
#include <whorl/physics/patches.h>

#include <algorithm>

namespace whorl::nn {
namespace {

constexpr float linear_gain = 0.3F;
constexpr float faint_gain = 1e-3F;

ConvOptions with(ConvOptions options, float gain, bool bias) {
  options.gain = gain;
  options.bias = bias;
  return options;
}

/// Makes the first filters the modes, each in the middle of its kernel.
void set_filters(const Conv& conv, const physics::Rows& modes, const Shape& patch) {
  const Variable& weight = *conv.variables().front().second;
  const Shape& kernel = weight.shape;
  std::vector<float> values = weight.value.values();
  std::fill_n(values.begin(), kernel.offset(modes.count(), 0, 0, 0), 0);
  for (Index mode = 0; mode < modes.count(); ++mode) {
    for (Index row = 0; row < patch.d * patch.h; ++row) {
      std::ranges::copy(modes[mode].subspan(row * patch.w * patch.c, patch.w * patch.c),
                        &values[kernel.offset(mode, (kernel.d - patch.d) / 2 + row / patch.h,
                                              (kernel.h - patch.h) / 2 + row % patch.h, (kernel.w - patch.w) / 2)]);
    }
  }
  // Filters that the data has no use for must not disturb the others.
  for (Index i = kernel.offset(modes.count(), 0, 0, 0); i < kernel.size(); ++i) values[i] *= 0.01F;
  weight.assign(values);
}

/// Two convolutions round a SiLU, which the second one applies as it reads.
class Correction final : public Module {
 public:
  Correction(Conv first, Conv last) : first_(add_part("0", std::move(first))), last_(add_part("2", std::move(last))) {}

  Tensor forward(const Tensor& x) override { return added_to({}, x); }

  Source hidden(const Tensor& x) const { return {.x = first_(x), .before = {.silu = true}}; }
  const Conv& last() const { return last_; }

  Tensor added_to(const Tensor& linear, const Tensor& x) const {
    const auto [values, before] = hidden(x);
    return last_.between(before, values, {.residual = linear}).values;
  }

  void silence() const {
    const Variable& weight = *last_.variables().front().second;
    weight.assign(std::vector<float>(weight.shape.size()));
  }

 private:
  Conv& first_;
  Conv& last_;
};

class Shrink final : public Module {
 public:
  explicit Shrink(const StageLayout& layout)
      : layout_(layout),
        linear_(add_part(
            "linear", Conv(layout.inputs, layout.stage.channels, with(layout.patches, linear_gain, layout.is_dense)))) {
    const Index hidden = layout.stage.encoder_hidden;
    if (hidden == 0) return;
    correction_ = &add_part("correction",
                            Correction(Conv(layout.inputs, hidden, layout.patches),
                                       Conv(hidden, layout.stage.channels, with(layout.neighbours, faint_gain, true))));
  }

  Tensor forward(const Tensor& field) override {
    const Tensor x = layout_.is_dense ? reshape(field, {.n = field.shape().n, .c = layout_.inputs}) : field;
    const split::FetchOnce for_both_paths(x);
    const Tensor linear = linear_(x);
    return correction_ != nullptr ? correction_->added_to(linear, x) : linear;
  }

  const Conv& linear() const { return linear_; }
  void silence_correction() const {
    if (correction_ != nullptr) correction_->silence();
  }

 private:
  StageLayout layout_;
  Conv& linear_;
  Correction* correction_ = nullptr;
};

class Grow final : public Module {
 public:
  explicit Grow(const StageLayout& layout)
      : layout_(layout),
        linear_(add_part("linear",
                         ConvTranspose(layout.stage.channels, layout.inputs, with(layout.patches, linear_gain, true)))),
        correction_(add_part(
            "correction",
            Correction(Conv(layout.stage.channels, layout.stage.hidden, layout.neighbours),
                       ConvTranspose(layout.stage.hidden, layout.inputs, with(layout.patches, faint_gain, false))))) {}

  Tensor forward(const Tensor& latent) override {
    const split::FetchOnce for_both_paths(latent);
    if (!layout_.is_dense) return linear_.plus({.x = latent}, correction_.last(), correction_.hidden(latent));
    // Dense weights are larger than the field, so copying them would cost more than it saves.
    return reshape(correction_.added_to(linear_(latent), latent), layout_.patch.with_samples(latent.shape().n));
  }

  const Conv& linear() const { return linear_; }
  void silence_correction() const { correction_.silence(); }

 private:
  StageLayout layout_;
  ConvTranspose& linear_;
  Correction& correction_;
};

class Cae final : public Autoencoder {
 public:
  explicit Cae(const Architecture& architecture) : Autoencoder(architecture), growing_(architecture.stages.size()) {
    require_sound_stages();
    for (std::size_t i = 0; i < growing_.size(); ++i)
      shrinking_.push_back(&add_part(fmt::format("encoder.{}", i), Shrink({architecture, i})));
    for (std::size_t i = growing_.size(); i-- > 0;)
      growing_[i] = &add_part(fmt::format("decoder.{}", i), Grow({architecture, i}));
    for (Shrink* stage : shrinking_) encoder_.emplace_back(std::ref(*stage));
    for (Grow* stage : growing_) decoder_.emplace(decoder_.begin(), std::ref(*stage));
  }

  // Each stage is the POD of the one before it, on patches that do not overlap.
  void start_from(const io::Dataset& data, const io::Normalization& normalization) override {
    const Extent& stride = architecture().stride;
    const Index count = std::clamp<Index>((Index{1} << 23) / (volume(stride) * architecture().channels), 512, 4096);
    physics::Fields boxes = physics::draw_patches(physics::read_pieces(data, normalization, stride), stride, count);
    for (std::size_t i = 0; i < shrinking_.size(); ++i) {
      const StageLayout layout(architecture(), i);
      physics::Rows patches = physics::cut_into_patches(boxes, layout.stage.stride);
      const std::vector<float> mean = layout.is_dense ? physics::remove_mean(patches) : std::vector<float>();
      physics::Rows modes = physics::leading_modes(patches, layout.stage.channels);
      for (const Conv* conv : {&shrinking_[i]->linear(), &growing_[i]->linear()})
        set_filters(*conv, modes, layout.is_dense ? Shape{.c = layout.inputs} : layout.patch);

      shrinking_[i]->silence_correction();
      growing_[i]->silence_correction();

      modes.values.resize(layout.stage.channels * modes.length);
      if (layout.is_dense) centre_dense_stage(mean, modes);
      const Extent cells = each_axis([&](int axis) { return boxes.shape.space()[axis] / layout.stage.stride[axis]; });
      boxes = {Shape::of(boxes.shape.n, cells, layout.stage.channels), physics::project(patches, modes).values};
    }
  }

  Tensor encode(const Tensor& field) override {
    require_size(extent_of(field));
    return run_steps(encoder_, pad_to_stride(field));
  }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    require_size(field_size);
    return crop(run_steps(decoder_, latent), {}, field_size);
  }

 private:
  /// They may come from a file.
  void require_sound_stages() const {
    Extent left = architecture().stride;
    for (const Stage& stage : architecture().stages) {
      for (int axis = 0; axis < 3; ++axis)
        left[axis] =
            stage.stride[axis] > 0 && left[axis] % stage.stride[axis] == 0 ? left[axis] / stage.stride[axis] : 0;
    }
    require(!growing_.empty() && left == Extent{1, 1, 1} &&
                architecture().stages.back().channels == architecture().latent_channels,
            "The stages of this cae do not add up to its stride and latent channels.");
  }

  void require_size(const Extent& field) const {
    const Architecture& own = architecture();
    require(!own.is_dense() || field == own.dense_field,
            "A model with a {} takes only fields of the size that it was trained on, {}, and not {}.",
            "latent-size"_option, to_string(own.dense_field, own.dimensions), to_string(field, own.dimensions));
  }

  void centre_dense_stage(const std::vector<float>& mean, const physics::Rows& modes) const {
    std::vector<float> shift = physics::project({.length = modes.length, .values = mean}, modes).values;
    std::ranges::transform(shift, shift.begin(), std::negate());
    shrinking_.back()->linear().variables().back().second->assign(shift);
    growing_.back()->linear().variables().back().second->assign(mean);
  }

  std::vector<Shrink*> shrinking_;
  std::vector<Grow*> growing_;  // by stage, so that the last runs first
  std::vector<Step> encoder_;
  std::vector<Step> decoder_;
};

}  // namespace

ModelKind cae() {
  return {.name = "cae",
          .dimensions = 0,
          .receptive_field = {.encoder = 2, .decoder = 3},
          .design = design_cae,
          .create = create_model<Cae>};
}

}  // namespace whorl::nn
