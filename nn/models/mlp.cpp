// A linear map and a multilayer perceptron beside it, for each cell on its own. It suits a latent of one cell, where
// the linear map is what dynamic mode decomposition would fit.
#include <fmt/format.h>
#include <whorl/core/dry_run.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/surrogate.h>
#include <whorl/nn/ops/arithmetic.h>

#include <cmath>
#include <numeric>

namespace whorl::nn {
namespace {

/// The weights of a linear layer, for applying it to one cell on the host.
struct Matrix {
  const Variable* weight = nullptr;
  const Variable* bias = nullptr;

  static Matrix of(const Module& part, const std::string& layer = "") {
    Matrix matrix;
    for (const auto& [name, variable] : part.variables()) {
      if (name == layer + "weight") matrix.weight = variable;
      if (name == layer + "bias") matrix.bias = variable;
    }
    return matrix;
  }

  /// Adds the layer's result to `y`. A layer without weights adds nothing.
  void add_to(const float* x, std::span<float> y) const {
    if (weight == nullptr) return;
    const Index inputs = weight->shape.c;
    const float* row = weight->value.data();
    for (std::size_t i = 0; i < y.size(); ++i, row += inputs)
      y[i] += std::transform_reduce(row, row + inputs, x, bias != nullptr ? bias->value.data()[i] : 0.0F);
  }
};

class Mlp final : public Backbone {
 public:
  explicit Mlp(const Architecture& own) : width_(own.size("width", 1024)) {
    for (Index i = 0; i < own.size("depth", 10); ++i) {
      hidden_.emplace_back(
          &add_part(fmt::format("hidden.{}", i), Linear(i == 0 ? own.backbone_inputs() : width_, width_, {.gain = 1})),
          &add_part(fmt::format("film.{}", i), Film(own.task.conditioning, width_)));
    }
    for (const auto& [layer, film] : hidden_)
      matrices_.push_back({Matrix::of(*layer), Matrix::of(*film, "scale."), Matrix::of(*film, "shift.")});
    if (own.task.has_numeric_targets()) return;
    linear_ = &add_part("linear", Linear(own.backbone_inputs(), own.channels, {.gain = last_gain(own)}));
    head_ = &add_part("head", Linear(width_, own.channels, {.bias = false, .gain = last_gain(own)}));
    last_matrices_ = {Matrix::of(*linear_), Matrix::of(*head_)};
  }

  Tensor forward(const Tensor& fields, const Tensor& parameters) override {
    if (head_ != nullptr && fields.shape().cells() == 1 && NoGradient::active() && !DryRun::active() &&
        !fields.device().is_cuda() && fields.dtype() == DType::float32 && precision() == Precision::fp32)
      return on_one_cell(fields, parameters);
    Tensor x = fields;
    for (const auto& [layer, film] : hidden_) x = silu((*film)((*layer)(x), parameters));
    return head_ != nullptr ? head_->between({}, x, {.residual = (*linear_)(fields)}).values : x;
  }

  Features last() const override { return {.channels = width_}; }

 private:
  /// A rollout in a small latent takes one cell at a time, where calling the ops would cost far more than their work.
  Tensor on_one_cell(const Tensor& fields, const Tensor& parameters) const {
    std::vector<float> x = fields.values();
    for (const auto& [layer, scale, shift] : matrices_) {
      std::vector<float> y(width_);
      std::vector<float> factor(width_, 1);
      layer.add_to(x.data(), y);
      scale.add_to(parameters.data(), factor);
      std::ranges::transform(y, factor, y.begin(), std::multiplies());
      shift.add_to(parameters.data(), y);
      for (float& value : y) value /= 1 + std::exp(-value);
      x = std::move(y);
    }
    std::vector<float> change(last_matrices_[0].weight->shape.n);
    last_matrices_[0].add_to(fields.data(), change);
    last_matrices_[1].add_to(x.data(), change);
    return Tensor::from_values({.c = std::ssize(change)}, change);
  }

  Index width_;
  std::vector<std::array<Matrix, 3>> matrices_;  // of each hidden layer, its scale and its shift
  std::array<Matrix, 2> last_matrices_;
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
