// The vision transformer of Dosovitskiy et al. (2021), with a linear layer from each token back to its patch. It learns
// each patch's position, so it takes fields of one size. SiLU takes the place of GELU, since a layer applies it as it
// reads.
#include <whorl/core/check.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/surrogate.h>
#include <whorl/nn/ops/attention.h>
#include <whorl/nn/ops/elementwise.h>

namespace whorl::nn {
namespace {

constexpr Index head_channels = 32;
constexpr Index most_tokens = 1 << 16;

Extent tokens_of(const Architecture& own) {
  const Extent patch = cube(own.dimensions, own.size("patch", 64));
  return each_axis([&](int axis) { return divide_up(own.dense_field[axis], patch[axis]); });
}

class TransformerBlock final : public ModuleOf<Tensor, Tensor> {
 public:
  TransformerBlock(const io::Conditioning& conditioning, Index width)
      : first_norm_(add_part("norm.0", LayerNorm(width))),
        first_film_(add_part("film.0", Film(conditioning, width))),
        attention_(
            add_part("attention", MultiheadAttention(width, width % head_channels == 0 ? width / head_channels : 1))),
        second_norm_(add_part("norm.1", LayerNorm(width))),
        second_film_(add_part("film.1", Film(conditioning, width))),
        expand_(add_part("expand", Linear(width, 4 * width, {.gain = 1}))),
        shrink_(add_part("shrink", Linear(4 * width, width))) {}

  Tensor forward(const Tensor& tokens, const Tensor& parameters) override {
    const Tensor x = tokens + attention_(first_film_(first_norm_(tokens), parameters));
    const Tensor hidden = expand_(second_film_(second_norm_(x), parameters));
    return shrink_.between({.silu = true}, hidden, {.residual = x}).values;
  }

 private:
  LayerNorm& first_norm_;
  Film& first_film_;
  MultiheadAttention& attention_;
  LayerNorm& second_norm_;
  Film& second_film_;
  Linear& expand_;
  Linear& shrink_;
};

class Vit final : public Backbone {
 public:
  explicit Vit(const Architecture& own)
      : width_(own.size("width", 1024)),
        patch_(cube(own.dimensions, own.size("patch", 64))),
        embed_(add_part("embed", Conv(own.backbone_inputs(), width_, patches(own, 1)))),
        position_(declare(
            "position",
            {.shape = Shape::of(1, tokens_of(own), width_), .stored_axes = 2 + own.dimensions, .spread = 0.3F})) {
    for (Index i = 0; i < own.size("depth", 10); ++i)
      blocks_.push_back(&add_part(fmt::format("blocks.{}", i), TransformerBlock(own.task.conditioning, width_)));
    if (!own.task.has_numeric_targets())
      head_ = &add_part("head", ConvTranspose(width_, own.channels, patches(own, last_gain(own))));
  }

  Tensor forward(const Tensor& fields, const Tensor& parameters) override {
    std::vector<Step> steps;
    steps.reserve(blocks_.size());
    for (TransformerBlock* block : blocks_)
      steps.emplace_back([=](const Tensor& x) { return (*block)(x, parameters); });
    const Tensor tokens = run_steps(steps, embed_(pad_to_multiple(fields, patch_)) + position_.value);
    return head_ != nullptr ? crop((*head_)(tokens), {}, extent_of(fields)) : tokens;
  }

  Features last() const override { return {.channels = width_, .stride = patch_[2]}; }

 private:
  ConvOptions patches(const Architecture& own, float gain) const {
    return {.dimensions = own.dimensions, .kernel = patch_, .stride = patch_, .padding = Padding(), .gain = gain};
  }

  Index width_;
  Extent patch_;
  Conv& embed_;
  Variable& position_;
  std::vector<TransformerBlock*> blocks_;
  Conv* head_ = nullptr;
};

void design_vit(Architecture& own, const Extent& field, const DesignGoals& /*goals*/) {
  own.dense_field = field;
  require(volume(tokens_of(own)) <= most_tokens, "vit would have {} patches, and the limit is {}. Raise {}.",
          volume(tokens_of(own)), most_tokens, "patch"_option);
}

}  // namespace

ModelKind vit() {
  return kind_with<Vit>({.name = "vit",
                         .options = {{"width", 64, "the channels of a token", 128},
                                     {"depth", 3, "its blocks"},
                                     {"patch", 8, "the cells along each side of a token's patch", 4}},
                         .design = design_vit,
                         .takes_whole_fields = true,
                         .most_weight_decay = 0.1,
                         .rollouts = RolloutDefaults::short_and_whole()});
}

}  // namespace whorl::nn
