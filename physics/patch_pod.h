// Proper orthogonal decomposition (POD) of patches: the linear baseline that an autoencoder has to beat.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/physics/patches.h>

namespace whorl::physics {

/// Compresses a field by cutting it into patches, and keeping each patch's coefficients on the same few POD modes.
struct PatchPod {
  Extent patch{1, 1, 1};
  std::vector<float> mean;
  Rows modes;

  /// Fits up to `modes` modes to patches drawn from `pieces`, which come from `read_pieces`.
  static PatchPod fit(const Fields& pieces, const Extent& patch, Index modes);

  /// Fits a POD that keeps at most `coefficients` numbers for a field of shape `field`. It tries a few patch sizes,
  /// from `stride` to the largest affordable, and returns the POD that reconstructs the pieces best.
  static PatchPod fit_within(const Fields& pieces, const Shape& field, Index coefficients, const Extent& stride);

  /// Returns how many coefficients are kept for a field of this size.
  Index coefficients(const Extent& field) const;
  Fields reconstruct(const Fields& fields) const;

  io::TensorFile to_tensors() const;
  static PatchPod from_tensors(io::TensorFile file, Index channels, const std::string& source);
};

}  // namespace whorl::physics
