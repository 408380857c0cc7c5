// A U-Net of the ConvNeXt blocks of Liu et al. (2022), as in The Well's benchmark (Ohana et al., 2024).
// SiLU takes the place of GELU, since a convolution applies it as it reads.
#include <fmt/format.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/surrogate.h>
#include <whorl/nn/ops/attention.h>

#include <cmath>

namespace whorl::nn {
namespace {

class ConvNextBlock final : public ModuleOf<Tensor, Tensor> {
 public:
  ConvNextBlock(const Architecture& own, Index width)
      : depthwise_(add_part("depthwise", Conv(width, width,
                                              {.dimensions = own.dimensions,
                                               // A volume's 7 x 7 x 7 cells would take most of the time.
                                               .kernel = cube(own.dimensions, own.dimensions == 3 ? 3 : 7),
                                               .boundaries = own.boundaries(),
                                               .gain = 1,
                                               .groups = width}))),
        norm_(add_part("norm", LayerNorm(width))),
        film_(add_part("film", Film(own.task.conditioning, width))),
        expand_(add_part("expand", Linear(width, 4 * width, {.gain = 1}))),
        shrink_(add_part("shrink", Linear(4 * width, width, {.gain = 0.3F}))) {}

  Tensor forward(const Tensor& x, const Tensor& parameters) override {
    const Tensor hidden = expand_(film_(norm_(depthwise_(x)), parameters));
    return shrink_.between({.silu = true}, hidden, {.residual = x}).values;
  }

 private:
  Conv& depthwise_;
  LayerNorm& norm_;
  Film& film_;
  Linear& expand_;
  Linear& shrink_;
};

class ConvNextUnet final : public Backbone {
 public:
  explicit ConvNextUnet(const Architecture& own) : stride_(own.stride) {
    const Index width = own.size("width", 1024);
    const Index depth = std::lround(std::log2(stride_[2]));
    const ConvOptions near{.dimensions = own.dimensions, .boundaries = own.boundaries(), .gain = 1};
    const Extent two = cube(own.dimensions, 2);
    const ConvOptions patches{
        .dimensions = own.dimensions, .kernel = two, .stride = two, .padding = Padding(), .gain = 1};
    const auto add = [&](const char* name, Index level, auto part) {
      return &add_part(fmt::format("{}.{}", name, level), std::move(part));
    };
    stem_ = &add_part("stem", Conv(own.backbone_inputs(), width, near));
    for (Index level = 0; level < depth; ++level) {
      levels_.push_back({.encoder = add("encoder", level, ConvNextBlock(own, width << level)),
                         .down = add("down", level, Conv(width << level, 2 * width << level, patches))});
    }
    bottom_ = &add_part("bottom", ConvNextBlock(own, width << depth));
    last_ = {.channels = width << depth, .stride = stride_[2]};
    if (own.task.has_numeric_targets()) return;
    for (Index level = depth; level-- > 0;) {
      levels_[level].up = add("up", level, ConvTranspose(2 * width << level, width << level, patches));
      levels_[level].decoder = add("decoder", level, ConvNextBlock(own, width << level));
    }
    ConvOptions faint = near;
    faint.gain = last_gain(own);
    head_ = &add_part("head", Conv(width, own.channels, faint));
  }

  Tensor forward(const Tensor& fields, const Tensor& parameters) override {
    const auto apply = [&](ConvNextBlock* block, const Tensor& x) {
      return run_steps(std::array<Step, 1>{[=](const Tensor& y) { return (*block)(y, parameters); }}, x);
    };
    Tensor x = (*stem_)(pad_to_multiple(fields, stride_));
    std::vector<Tensor> skips;
    for (const Level& level : levels_) x = (*level.down)(skips.emplace_back(apply(level.encoder, x)));
    x = apply(bottom_, x);
    if (head_ == nullptr) return x;
    for (std::size_t i = levels_.size(); i-- > 0;)
      x = apply(levels_[i].decoder, levels_[i].up->between({}, x, {.residual = skips[i]}).values);
    return crop((*head_)(x), {}, extent_of(fields));
  }

  Features last() const override { return last_; }

 private:
  struct Level {
    ConvNextBlock* encoder;
    Conv* down;
    Conv* up = nullptr;
    ConvNextBlock* decoder = nullptr;
  };

  Extent stride_;
  Features last_;
  Conv* stem_;
  std::vector<Level> levels_;
  ConvNextBlock* bottom_;
  Conv* head_ = nullptr;
};

}  // namespace

ModelKind convnext() {
  return kind_with<ConvNextUnet>(
      {.name = "convnext",
       .options = {{"width", 16, "its channels at full size"}, {"depth", 2, "how often it halves the field"}},
       .design =
           [](Architecture& own, const Extent& /*field*/, const DesignGoals& goals) {
             own.periodic = goals.periodic;
             own.stride = cube(own.dimensions, Index{1} << own.size("depth", 6));
           },
       // In the coarsest cells: 3 for the bottom block, under 6 for the others, and 2 for the rest and for rounding.
       .receptive_field = {.encoder = 11},
       .lr = 4e-3});
}

}  // namespace whorl::nn
