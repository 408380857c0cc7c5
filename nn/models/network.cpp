#include <whorl/core/check.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/models.h>

#include <algorithm>

namespace whorl::nn {

bool Architecture::has_latent() const {
  const auto is_latent = [](const std::string& text) { return Layer::from(text).kind == Layer::Kind::latent; };
  return task.target_is_input() && (layers.empty() || std::ranges::any_of(layers, is_latent));
}

double Architecture::option(const std::string& name) const {
  require(options.contains(name), "The model {} has no option '{}'.", model, name);
  return options.at(name);
}

Shape Architecture::latent_shape(const Shape& field) const {
  return Shape::of(field.n, each_axis([&](int axis) { return divide_up(field.space()[axis], stride[axis]); }),
                   latent_channels);
}

double Architecture::ratio(const Extent& field) const {
  const Shape shape = Shape::of(1, field, channels);
  return static_cast<double>(shape.size()) / static_cast<double>(latent_shape(shape).size());
}

std::unique_ptr<Network> Network::create(const Architecture& architecture) {
  if (architecture.layers.empty()) {
    require_model(architecture.model, "The architecture");
    const ModelKind* kind = find_model(architecture.model);
    require(kind != nullptr && kind->is_autoencoder == architecture.has_latent(),
            "The model {} does not serve the task {}.", architecture.model, architecture.task.name());
    return kind->create(architecture);
  }
  if (architecture.has_latent()) return stacked_autoencoder(architecture);
  return architecture.task.has_numeric_targets() ? regressor(architecture) : surrogate(architecture);
}

}  // namespace whorl::nn
