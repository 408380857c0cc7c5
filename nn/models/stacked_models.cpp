// The models that wrap a stack of layers: an autoencoder, a surrogate that predicts fields, and a regressor.
#include <whorl/core/check.h>
#include <whorl/nn/models/layer_stack.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/layout.h>
#include <cmath>

namespace whorl::nn {
namespace {

class StackedAutoencoder final : public Autoencoder {
 public:
  explicit StackedAutoencoder(const Architecture& architecture)
      : Autoencoder(architecture), layers_(add_part("layers", LayerStack(architecture))) {}

  Tensor encode(const Tensor& field) override { return layers_.encode(field); }
  Tensor decode(const Tensor& latent, const Extent& field_size) override { return layers_.decode(latent, field_size); }

 private:
  LayerStack& layers_;
};

/// The layers learn a correction to the input's last frame, unless that frame is the target itself.
class Surrogate final : public Network {
 public:
  explicit Surrogate(const Architecture& architecture)
      : Network(architecture), layers_(add_part("layers", LayerStack(architecture))) {}

  Tensor forward(const Tensor& x) override {
    if (architecture().task.target_is_input()) return layers_(x);
    const Index channels = architecture().channels;
    return add(take_channels(x, x.shape().c - channels, channels), cast(layers_(x), x.dtype()));
  }

 private:
  LayerStack& layers_;
};

/// Reads the layers' last field in two ways: its mean, which suits integrals, and each cell with weights of its own.
class Regressor final : public Network {
 public:
  explicit Regressor(const Architecture& architecture)
      : Network(architecture),
        layers_(add_part("layers", LayerStack(architecture))),
        cells_(each_axis([&](int axis) {
          return divide_up(architecture.dense_field[axis], cube(architecture.dimensions, layers_.last().stride)[axis]);
        })),
        from_mean_(add_part("from_mean", dense(layers_.last().channels, 0.1F))),
        from_cells_(add_part("from_cells", dense(layers_.last().channels * volume(cells_), 0.1F))) {}

  Tensor forward(const Tensor& x) override {
    const Architecture& own = architecture();
    require(extent_of(x) == own.dense_field,
            "A regression takes only fields of the size that it was trained on, {}, and not {}.",
            to_string(own.dense_field, own.dimensions), to_string(extent_of(x), own.dimensions));
    const Tensor features = layers_(x);
    const Shape flat{.n = x.shape().n, .c = features.shape().c * volume(cells_)};
    // Adam moves all weights alike, so without this scale the sum over many cells would change far faster than the
    // mean.
    const Tensor by_cell =
        scale(from_cells_(reshape(features, flat)), 1 / std::sqrt(static_cast<float>(volume(cells_))));
    return add(from_mean_(average_pool(features, cells_)), by_cell);
  }

 private:
  Conv dense(Index inputs, float gain) const {
    return {inputs, std::ssize(architecture().task.targets), {.dimensions = 1, .kernel = {1, 1, 1}, .gain = gain}};
  }

  LayerStack& layers_;
  Extent cells_;
  Conv& from_mean_;
  Conv& from_cells_;
};

}  // namespace

Architecture design_stack(const std::vector<std::string>& layers, const io::TaskSpec& task, int dimensions,
                          const Shape& field, const io::AxisSet& periodic) {
  Architecture architecture{.model = "layers",
                            .dimensions = dimensions,
                            .channels = field.c,
                            .latent_channels = field.c,
                            .periodic = periodic,
                            .layers = layers,
                            .task = task};
  architecture.task.horizon = 1;
  if (task.has_numeric_targets()) architecture.dense_field = field.space();
  if (const LayerStack stack(architecture); architecture.has_latent()) {
    architecture.stride = cube(dimensions, stack.latent().stride);
    architecture.latent_channels = stack.latent().channels;
  }
  return architecture;
}

std::unique_ptr<Autoencoder> stacked_autoencoder(const Architecture& architecture) {
  return std::make_unique<StackedAutoencoder>(architecture);
}

std::unique_ptr<Network> surrogate(const Architecture& architecture) {
  return std::make_unique<Surrogate>(architecture);
}

std::unique_ptr<Network> regressor(const Architecture& architecture) {
  return std::make_unique<Regressor>(architecture);
}

}  // namespace whorl::nn
