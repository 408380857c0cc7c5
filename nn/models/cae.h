// The sizes of the default autoencoder, which cae_design.cpp chooses and cae.cpp builds.
#pragma once

#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// Fills in the architecture's stages, stride and latent channels.
void design_cae(Architecture& architecture, const Extent& field, const DesignGoals& goals);

/// How one stage of "cae" is laid out. A dense stage sees its whole input as the channels of one cell.
struct StageLayout {
  StageLayout(const Architecture& architecture, std::size_t index);

  Stage stage;
  bool is_dense;
  Shape patch;             ///< The input that one output cell stands for.
  Index inputs;            ///< The input channels, as the convolutions see them.
  ConvOptions patches;     ///< A kernel of twice the stride, so that patches overlap by half.
  ConvOptions neighbours;  ///< A kernel of three cells along each axis, without a stride.
};

}  // namespace whorl::nn
