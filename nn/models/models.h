// The built-in models. To add one, write a file in this folder and list it in registry.cpp.
#pragma once

#include <whorl/nn/models/registry.h>

namespace whorl::nn {

ModelKind cae();
ModelKind ai4hpc();
ModelKind ai4hpc_3d();
ModelKind aeflow();
ModelKind fno();
ModelKind convnext();
ModelKind vit();
ModelKind mlp();

/// Builds a model from `Architecture::layers`.
std::unique_ptr<Autoencoder> stacked_autoencoder(const Architecture& architecture);

}  // namespace whorl::nn
