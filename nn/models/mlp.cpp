// A linear map and a multilayer perceptron beside it, for each cell on its own. It suits a latent of one cell, where
// the linear map is what dynamic mode decomposition would fit.
#include <fmt/format.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/surrogate.h>
#include <whorl/nn/ops/arithmetic.h>

namespace whorl::nn {
namespace {

class Mlp final : public Backbone {
 public:
  explicit Mlp(const Architecture& own) : width_(own.size("width", 1024)) {
    for (Index i = 0; i < own.size("depth", 10); ++i) {
      hidden_.emplace_back(
          &add_part(fmt::format("hidden.{}", i), Linear(i == 0 ? own.backbone_inputs() : width_, width_, {.gain = 1})),
          &add_part(fmt::format("film.{}", i), Film(own.task.conditioning, width_)));
    }
    if (own.task.has_numeric_targets()) return;
    linear_ = &add_part("linear", Linear(own.backbone_inputs(), own.channels, {.gain = last_gain(own)}));
    head_ = &add_part("head", Linear(width_, own.channels, {.bias = false, .gain = last_gain(own)}));
  }

  Tensor forward(const Tensor& fields, const Tensor& parameters) override {
    Tensor x = fields;
    for (const auto& [layer, film] : hidden_) x = silu((*film)((*layer)(x), parameters));
    return head_ != nullptr ? head_->between({}, x, {.residual = (*linear_)(fields)}).values : x;
  }

  Features last() const override { return {.channels = width_}; }

 private:
  Index width_;
  std::vector<std::pair<Linear*, Film*>> hidden_;
  Linear* linear_ = nullptr;
  Linear* head_ = nullptr;
};

}  // namespace

ModelKind mlp() {
  return kind_with<Mlp>({.name = "mlp",
                         .options = {{"width", 64, "its hidden channels"}, {"depth", 2, "its hidden layers"}},
                         .receptive_field = {.encoder = 0},
                         .lr = 4e-3});
}

}  // namespace whorl::nn
