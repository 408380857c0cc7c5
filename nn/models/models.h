// The autoencoders that Whorl offers by name. A new one is a file here and a row in autoencoder.cpp.
#pragma once

#include <whorl/nn/autoencoder.h>

namespace whorl::nn {

struct ModelKind {
  const char* name;
  int dimensions;  ///< 0 for any.
  Reach reach;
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

}  // namespace whorl::nn
