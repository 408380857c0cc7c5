// The registry of built-in models. To add an autoencoder, write a file in this folder and list it in autoencoder.cpp.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/receptive_field.h>

namespace whorl::nn {

struct ModelKind {
  const char* name;
  int dimensions;  ///< The number of space axes that the model needs, or 0 for any.
  ReceptiveField receptive_field;
  /// Fills in the stride and the latent channels.
  void (*design)(Architecture& architecture, const Extent& field, const DesignGoals& goals);
  std::unique_ptr<Autoencoder> (*create)(const Architecture& architecture);
};

template <class Model>
std::unique_ptr<Autoencoder> create_model(const Architecture& architecture) {
  return std::make_unique<Model>(architecture);
}

ModelKind cae();
ModelKind ai4hpc();
ModelKind ai4hpc_3d();
ModelKind aeflow();

// These build a model from `Architecture::layers`.
std::unique_ptr<Autoencoder> stacked_autoencoder(const Architecture& architecture);
std::unique_ptr<Network> surrogate(const Architecture& architecture);
std::unique_ptr<Network> regressor(const Architecture& architecture);

}  // namespace whorl::nn
