// The sizes of the default autoencoder, which cae_design.cpp chooses and cae.cpp builds.
#pragma once

#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/physics/patch_pod.h>

namespace whorl::nn {

/// Fills in the architecture's stages, stride and latent channels.
void design_cae(Architecture& architecture, const Extent& field, const DesignGoals& goals);

/// A prior predicts channels from each other, so it gains from larger patches with at least this many.
inline constexpr Index channels_for_bytes = 16;

/// Changes a "cae" into one with a prior, to be trained for the fewest bytes at a VRMSE.
void design_for_bytes(Architecture& architecture, const Extent& field, double ratio, double vrmse, bool sees_previous);

/// Returns a "cae" of one stage that applies this POD to fields of any size. In all else it is like `model`.
std::unique_ptr<Autoencoder> cae_applying(const physics::PatchPod& pod, const Autoencoder& model);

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
