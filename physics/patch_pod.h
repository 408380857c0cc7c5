#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/physics/patches.h>

namespace whorl::physics {

/// The linear method that an autoencoder has to beat: a field is cut into patches, and each is kept as its coefficients
/// on the same few modes of a proper orthogonal decomposition.
struct PatchPod {
  Extent patch{1, 1, 1};
  std::vector<float> mean;
  Rows modes;

  static PatchPod fit(const Fields& pieces, const Extent& patch, Index modes);

  /// With at most so many coefficients for a field of this shape. Of a few patch sizes, from `stride` to the largest
  /// that can be afforded, it takes the one that restores the pieces best.
  static PatchPod fit_within(const Fields& pieces, const Shape& field, Index coefficients, const Extent& stride);

  Index coefficients(const Extent& field) const;
  Fields reconstruct(const Fields& fields) const;

  io::TensorFile to_tensors() const;
  static PatchPod from_tensors(io::TensorFile file, Index channels, const std::string& source);
};

}  // namespace whorl::physics
