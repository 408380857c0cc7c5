#include <whorl/core/check.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/models/layer_stack.h>
#include <whorl/nn/models/models.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {

bool Architecture::has_latent() const {
  const auto is_latent = [](const std::string& text) { return Layer::from(text).kind == Layer::Kind::latent; };
  const ModelKind* kind = find_model(model);
  return task.target_is_input() &&
         (layers.empty() ? kind == nullptr || !kind->has_backbone : std::ranges::any_of(layers, is_latent));
}

double Architecture::option(const std::string& name) const {
  require(options.contains(name), "The model {} has no option '{}'.", model, name);
  return options.at(name);
}

Index Architecture::size(const std::string& name, Index most) const {
  const double value = option(name);
  require(value >= 1 && value <= static_cast<double>(most) && value == std::floor(value),
          "{} of {} must be a whole number from 1 to {}, not {}.", OptionName{name}, model, most, value);
  return static_cast<Index>(value);
}

Boundaries Architecture::boundaries() const {
  return each_axis([&](int axis) { return periodic[axis] ? Boundary::periodic : Boundary::zero; });
}

void Architecture::require_size(const Extent& field) const {
  const std::string subject = task.has_numeric_targets() ? "A regression" : "This " + model;
  require(!is_dense() || field == dense_field,
          "{} takes only fields of the size that it was trained on, {}, and not {}.", subject,
          to_string(dense_field, dimensions), to_string(field, dimensions));
}

void Architecture::require_input(const Tensor& x) const {
  require(x.shape().c == input_channels(),
          "This {} takes {} channels, of which the last {} are conditions, and not {}.", model, input_channels(),
          task.conditioning.channels(), x.shape().c);
  if (is_dense()) require_size(extent_of(x));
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
  if (!architecture.parts.empty()) return std::make_unique<LatentDynamics>(architecture);
  if (architecture.layers.empty()) {
    require_model(architecture.model, "The architecture");
    const ModelKind* kind = find_model(architecture.model);
    require(kind != nullptr && kind->is_autoencoder == architecture.has_latent(),
            "The model {} does not serve the task {}.", architecture.model, architecture.task.name());
    return kind->create(architecture);
  }
  if (architecture.has_latent()) return stacked_autoencoder(architecture);
  return with_backbone(architecture, std::make_unique<LayerStack>(architecture));
}

Loss Network::loss(const io::Batch& batch, const Penalty& penalty) {
  return penalty((*this)(Conditions::of(batch, architecture_.task.conditioning).after(batch.input)), batch);
}

}  // namespace whorl::nn
