// The models that are a stack of layers.
#include <whorl/nn/models/layer_stack.h>
#include <whorl/nn/models/models.h>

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
  if (task.has_numeric_targets())
    std::tie(architecture.dense_field, architecture.fits_statistics) = std::pair(field.space(), true);
  if (const LayerStack stack(architecture); architecture.has_latent()) {
    architecture.stride = cube(dimensions, stack.latent().stride);
    architecture.latent_channels = stack.latent().channels;
  }
  return architecture;
}

std::unique_ptr<Autoencoder> stacked_autoencoder(const Architecture& architecture) {
  return std::make_unique<StackedAutoencoder>(architecture);
}

}  // namespace whorl::nn
