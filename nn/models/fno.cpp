// The Fourier neural operator of Li et al. (2021). It takes a whole domain, at any resolution that has its modes.
// Its activation is SiLU, which is cheaper than GELU.
#include <whorl/core/check.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/surrogate.h>
#include <whorl/nn/ops/spectral.h>

namespace whorl::nn {
namespace {

constexpr std::array mode_keys{"modes-0", "modes-1", "modes-2"};

/// Zeros after an axis that is not periodic keep its ends apart. They also show the model where the ends are, so it
/// needs no channels of coordinates.
Padding padding_for(const Architecture& own, const Extent& field) {
  return {.after = each_axis(
              [&](int axis) { return own.periodic[axis] || field[axis] == 1 ? 0 : divide_up(field[axis], 8); })};
}

class FourierLayer final : public ModuleOf<Tensor, Tensor> {
 public:
  FourierLayer(const Architecture& own, Index width)
      : spectral_(add_part("spectral", SpectralConv(width, width, own.dimensions, each_axis([&](int axis) {
                                                      return own.size(mode_keys.at(axis), 1024);
                                                    })))),
        linear_(add_part("linear", Linear(width, width, {.gain = 1}))),
        film_(add_part("film", Film(own.task.conditioning, width))) {}

  Tensor forward(const Tensor& x, const Tensor& parameters) override {
    return silu(film_(linear_.between({}, x, {.residual = spectral_(x)}).values, parameters));
  }

 private:
  SpectralConv& spectral_;
  Linear& linear_;
  Film& film_;
};

class Fno final : public Backbone {
 public:
  explicit Fno(const Architecture& own)
      : own_(own),
        width_(own.size("width", 1024)),
        lift_(add_part("lift", Linear(own.backbone_inputs(), width_, {.gain = 1}))) {
    for (Index i = 0; i < own.size("depth", 10); ++i)
      blocks_.push_back(&add_part(fmt::format("blocks.{}", i), FourierLayer(own, width_)));
    if (own.task.has_numeric_targets()) return;
    project_ = &add_part("project", Linear(width_, 2 * width_, {.gain = 1}));
    head_ = &add_part("head", Linear(2 * width_, own.channels, {.gain = last_gain(own)}));
  }

  Tensor forward(const Tensor& fields, const Tensor& parameters) override {
    const Extent size = extent_of(fields);
    std::vector<Step> steps;
    steps.reserve(blocks_.size());
    for (FourierLayer* block : blocks_) steps.emplace_back([=](const Tensor& x) { return (*block)(x, parameters); });
    const Tensor features = crop(run_steps(steps, pad(lift_(fields), padding_for(own_, size))), {}, size);
    return head_ != nullptr ? head_->between({.silu = true}, (*project_)(features)).values : features;
  }

  Features last() const override { return {.channels = width_}; }

 private:
  Architecture own_;
  Index width_;
  Linear& lift_;
  std::vector<FourierLayer*> blocks_;
  Linear* project_ = nullptr;
  Linear* head_ = nullptr;
};

void design_fno(Architecture& own, const Extent& field, const DesignGoals& goals) {
  own.periodic = goals.periodic;
  const Extent padding = padding_for(own, field).after;
  for (int axis = 0; axis < 3; ++axis) {
    const Index most = (field[axis] + padding[axis]) / 2 + (axis == 2 ? 1 : 0);
    require(most > 0 || axis < 3 - own.dimensions,
            "fno needs two cells along each axis. Leave the short one out of {}.", "axes"_option);
    own.options[mode_keys.at(axis)] = static_cast<double>(std::clamp<Index>(most, 1, own.size("modes", 1024)));
  }
}

}  // namespace

ModelKind fno() {
  return kind_with<Fno>({.name = "fno",
                         .options = {{"width", 24, "its channels", 12},
                                     {"depth", 4, "its Fourier layers", 3},
                                     {"modes", 12, "the frequencies that it keeps along each axis", 8}},
                         .design = design_fno,
                         .lr = 4e-3,
                         .takes_whole_fields = true,
                         .most_weight_decay = 0.1,
                         .rollouts = RolloutDefaults::short_and_whole()});
}

}  // namespace whorl::nn
