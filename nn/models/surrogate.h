// Makes a model for any task out of a backbone: layers that turn fields and parameters into other fields.
#pragma once

#include <whorl/nn/models/conditions.h>
#include <whorl/nn/models/registry.h>

namespace whorl::nn {

/// Takes the frames of the history and then the input fields, and the parameters if the model has any. It gives a
/// correction for each channel of the data, or for a regression any features on any grid.
class Backbone : public ModuleOf<Tensor, Tensor> {
 public:
  struct Features {
    Index channels = 1;
    Index stride = 1;  ///< The down-sampling factor from the model's input, along each axis.

    bool operator==(const Features&) const = default;
  };

  /// Says what `forward` gives a regression.
  virtual Features last() const = 0;

 protected:
  /// Returns the gain of the last layer. A correction to the input starts near zero.
  static float last_gain(const Architecture& own) {
    return own.task.steps_in_time() || own.task.filters_input() ? 1e-2F : 1;
  }
};

/// Returns the network that serves the architecture's task with this backbone.
std::unique_ptr<Network> with_backbone(const Architecture& architecture, std::unique_ptr<Backbone> backbone);

/// Returns the kind of a model whose backbone is constructed from an `Architecture`.
template <std::derived_from<Backbone> Layers>
ModelKind kind_with(ModelKind kind) {
  kind.create = [](const Architecture& own) { return with_backbone(own, std::make_unique<Layers>(own)); };
  kind.is_autoencoder = false;
  kind.has_backbone = true;
  return kind;
}

/// Registers a backbone. It then serves every task, with parameters and input fields.
template <std::derived_from<Backbone> Layers>
void register_model(ModelKind kind) {
  register_model(kind_with<Layers>(std::move(kind)));
}

}  // namespace whorl::nn
