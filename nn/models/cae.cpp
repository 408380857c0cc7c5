// The default autoencoder. Its linear path is a chain of strided convolutions over overlapping patches, which starts as
// a patch POD of the data. Small nonlinear branches beside it start at zero, and learn what the POD misses.
// It has no norms, so no sample's result depends on another's. After training it may get a refined POD for whole fields
// of the trained size. If it is trained for bytes, it has a prior for its latent instead.
#include <whorl/core/check.h>
#include <whorl/nn/models/cae.h>
#include <whorl/nn/models/conditions.h>
#include <whorl/nn/models/pod_layers.h>
#include <whorl/nn/models/rate_distortion.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/split.h>
#include <whorl/physics/patches.h>

#include <algorithm>
#include <ranges>

namespace whorl::nn {
namespace {

constexpr float linear_gain = 0.3F;
constexpr float faint_gain = 1e-3F;

ConvOptions with_gain(ConvOptions options, float gain, bool bias) {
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

  Source hidden(const Tensor& x) const { return {.x = first_(x), .prologue = {.silu = true}}; }
  const Conv& last() const { return last_; }

  Tensor added_to(const Tensor& linear, const Tensor& x) const {
    const auto [values, prologue] = hidden(x);
    return last_.between(prologue, values, {.residual = linear}).values;
  }

  void zero_output() const {
    const Variable& weight = *last_.variables().front().second;
    weight.assign(std::vector<float>(weight.shape.size()));
  }

 private:
  Conv& first_;
  Conv& last_;
};

class EncoderStage final : public ModuleOf<Tensor, Tensor> {
 public:
  EncoderStage(const StageLayout& layout, const io::Conditioning& conditioning)
      : layout_(layout),
        linear_(add_part("linear", Conv(layout.inputs, layout.stage.channels,
                                        with_gain(layout.patches, linear_gain, layout.is_dense)))),
        film_(add_part("film", Film(conditioning, layout.stage.channels))) {
    const Index hidden = layout.stage.encoder_hidden;
    if (hidden == 0) return;
    correction_ = &add_part(
        "correction", Correction(Conv(layout.inputs, hidden, layout.patches),
                                 Conv(hidden, layout.stage.channels, with_gain(layout.neighbours, faint_gain, true))));
  }

  Tensor forward(const Tensor& field, const Tensor& parameters) override {
    const Tensor x = layout_.is_dense ? reshape(field, {.n = field.shape().n, .c = layout_.inputs}) : field;
    const split_domain::FetchOnce for_both_paths(x);
    const Tensor linear = linear_(x);
    return film_(correction_ != nullptr ? correction_->added_to(linear, x) : linear, parameters);
  }

  const Conv& linear() const { return linear_; }
  void zero_correction() const {
    if (correction_ != nullptr) correction_->zero_output();
  }

 private:
  StageLayout layout_;
  Conv& linear_;
  Film& film_;
  Correction* correction_ = nullptr;
};

class DecoderStage final : public ModuleOf<Tensor, Tensor> {
 public:
  DecoderStage(const StageLayout& layout, const io::Conditioning& conditioning)
      : layout_(layout),
        film_(add_part("film", Film(conditioning, layout.stage.channels))),
        linear_(add_part("linear", ConvTranspose(layout.stage.channels, layout.inputs,
                                                 with_gain(layout.patches, linear_gain, true)))),
        correction_(
            add_part("correction", Correction(Conv(layout.stage.channels, layout.stage.hidden, layout.neighbours),
                                              ConvTranspose(layout.stage.hidden, layout.inputs,
                                                            with_gain(layout.patches, faint_gain, false))))) {}

  Tensor forward(const Tensor& input, const Tensor& parameters) override {
    const Tensor latent = film_(input, parameters);
    const split_domain::FetchOnce for_both_paths(latent);
    if (!layout_.is_dense) return linear_.plus({.x = latent}, correction_.last(), correction_.hidden(latent));
    // Dense weights are larger than the field, so copying them would cost more than it saves.
    return reshape(correction_.added_to(linear_(latent), latent), layout_.patch.with_samples(latent.shape().n));
  }

  const Conv& linear() const { return linear_; }
  void zero_correction() const { correction_.zero_output(); }

 private:
  StageLayout layout_;
  Film& film_;
  ConvTranspose& linear_;
  Correction& correction_;
};

class Cae final : public Autoencoder {
 public:
  explicit Cae(const Architecture& architecture)
      : Autoencoder(architecture), decoder_stages_(architecture.stages.size()) {
    require_sound_stages();
    for (std::size_t i = 0; i < decoder_stages_.size(); ++i)
      encoder_stages_.push_back(
          &add_part(fmt::format("encoder.{}", i), EncoderStage({architecture, i}, architecture.task.conditioning)));
    for (std::size_t i = decoder_stages_.size(); i-- > 0;)
      decoder_stages_[i] =
          &add_part(fmt::format("decoder.{}", i), DecoderStage({architecture, i}, architecture.task.conditioning));
    if (!architecture.pod_stages.empty()) pod_ = &add_part("pod", PodLayers(architecture));
    if (has_prior(architecture)) prior_ = &add_part("prior", LatentPrior(architecture));
  }

  // Each stage is the POD of the one before it, on patches that do not overlap.
  void start_from(const io::Dataset& data, const io::Normalization& normalization) override {
    const Extent& stride = architecture().stride;
    const Index count = std::clamp<Index>((Index{1} << 23) / (volume(stride) * architecture().channels), 512, 4096);
    physics::Fields boxes = physics::draw_patches(physics::read_pieces(data, normalization, stride), stride, count);
    for (std::size_t i = 0; i < encoder_stages_.size(); ++i) {
      const StageLayout layout(architecture(), i);
      physics::Rows patches = physics::cut_into_patches(boxes, layout.stage.stride);
      const std::vector<float> mean = layout.is_dense ? physics::remove_mean(patches) : std::vector<float>();
      physics::Rows modes = physics::leading_modes(patches, layout.stage.channels);
      set_stage(i, modes);
      modes.values.resize(layout.stage.channels * modes.length);
      if (layout.is_dense) centre_dense_stage(mean, modes);
      const Extent cells = each_axis([&](int axis) { return boxes.shape.space()[axis] / layout.stage.stride[axis]; });
      boxes = {Shape::of(boxes.shape.n, cells, layout.stage.channels), physics::project(patches, modes).values};
    }
    if (prior_ != nullptr)
      prior_->start_from(boxes.values, RateEstimate(data, normalization, architecture().option(target_vrmse_key)).step);
  }

  Tensor as_stored(const Tensor& latent) override { return prior_ != nullptr ? (*prior_)(latent) : latent; }

  Tensor forward(const Tensor& field) override {
    const Conditions conditions{.parameters = ConditionedInput(field, architecture().task.conditioning).parameters};
    return decode(conditions.after(as_stored(encode(field))), extent_of(field));
  }

  Loss loss(const io::Batch& batch, const Penalty& penalty) override {
    return prior_ != nullptr ? rate_distortion(*this, *prior_, batch, penalty, training())
                             : Autoencoder::loss(batch, penalty);
  }

  /// Makes a stage project onto these modes, and its branches add nothing.
  void set_stage(std::size_t index, const physics::Rows& modes) const {
    const StageLayout layout(architecture(), index);
    for (const Conv* conv : {&encoder_stages_[index]->linear(), &decoder_stages_[index]->linear()})
      set_filters(*conv, modes, layout.is_dense ? Shape{.c = layout.inputs} : layout.patch);
    encoder_stages_[index]->zero_correction();
    decoder_stages_[index]->zero_correction();
  }

  Tensor encode(const Tensor& field) override {
    return uses_pod(extent_of(field)) ? pod_->encode(field, *this) : encode_tile(field);
  }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    return uses_pod(field_size) ? pod_->decode(latent, *this) : decode_tile(latent, field_size);
  }

  Tensor encode_tile(const Tensor& field) override {
    require_size(extent_of(field));
    return run_stages(encoder_stages_, pad_to_stride(field));
  }

  Tensor decode_tile(const Tensor& latent, const Extent& field_size) override {
    require_size(field_size);
    return crop(run_stages(decoder_stages_ | std::views::reverse, latent), {}, field_size);
  }

 private:
  template <class Stages>
  Tensor run_stages(const Stages& stages, const Tensor& input) const {
    const ConditionedInput given(input, architecture().task.conditioning);
    std::vector<Step> steps;
    steps.reserve(stages.size());
    for (auto* stage : stages)
      steps.emplace_back([stage, parameters = given.parameters](const Tensor& x) { return (*stage)(x, parameters); });
    return run_steps(steps, given.fields);
  }

  bool uses_pod(const Extent& field) const {
    return pod_ != nullptr && !training() && field == architecture().pod_field;
  }

  /// Checks the stages, since they may come from a file.
  void require_sound_stages() const {
    Extent left = architecture().stride;
    for (const Stage& stage : architecture().stages) {
      for (int axis = 0; axis < 3; ++axis)
        left[axis] =
            stage.stride[axis] > 0 && left[axis] % stage.stride[axis] == 0 ? left[axis] / stage.stride[axis] : 0;
    }
    require(!decoder_stages_.empty() && left == Extent{1, 1, 1} &&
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
    encoder_stages_.back()->linear().variables().back().second->assign(shift);
    decoder_stages_.back()->linear().variables().back().second->assign(mean);
  }

  std::vector<EncoderStage*> encoder_stages_;
  std::vector<DecoderStage*> decoder_stages_;  // by stage, so that the last runs first
  PodLayers* pod_ = nullptr;
  LatentPrior* prior_ = nullptr;
};

}  // namespace

// The POD's mean is left out. It is nearly constant, and so lies among the leading modes.
std::unique_ptr<Autoencoder> cae_applying(const physics::PatchPod& pod, const Autoencoder& model) {
  Architecture architecture = model.architecture();
  architecture.stride = pod.patch;
  architecture.latent_channels = pod.modes.count();
  architecture.stages = {{.stride = pod.patch, .channels = pod.modes.count()}};
  auto result = std::make_unique<Cae>(architecture);
  result->initialize(model.variables().front().second->value.device(), {.precision = model.precision()});
  result->set_stage(0, pod.modes);
  result->set_training(false);
  return result;
}

ModelKind cae() {
  return kind_of<Cae>(
      {.name = "cae", .dimensions = 0, .design = design_cae, .receptive_field = {.encoder = 2, .decoder = 3}});
}

}  // namespace whorl::nn
