// The built-in models. To add one, write a file in this folder and list it in registry.cpp.
#pragma once

#include <whorl/nn/models/registry.h>

namespace whorl::nn {

ModelKind cae();
ModelKind ai4hpc();
ModelKind ai4hpc_3d();
ModelKind aeflow();

// These build a model from `Architecture::layers`.
std::unique_ptr<Autoencoder> stacked_autoencoder(const Architecture& architecture);
std::unique_ptr<Network> surrogate(const Architecture& architecture);
std::unique_ptr<Network> regressor(const Architecture& architecture);

}  // namespace whorl::nn
