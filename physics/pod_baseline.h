// The linear baseline that an autoencoder has to beat: the best POD that keeps no more numbers than its latent.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/physics/patch_pod.h>
#include <whorl/physics/pod_data.h>

namespace whorl::physics {

struct PodBaseline {
  /// The best POD of compact patches from random places, which suits fields of any size. It has spare modes for sizes
  /// that its patches tile with less padding.
  PatchPod for_any_size;
  /// The best POD of all kinds for fields of the size `field`, unless that is `for_any_size`.
  std::optional<PatchPod> for_own_size;
  Extent field{};
  /// Where the samples are too many or too large for the fit to read, snapshot POD's validation VRMSE on a part of
  /// each.
  std::optional<double> snapshot_estimate;

  /// Fits every kind of POD with several patch sizes, and chooses by the VRMSE on the validation fields. Each keeps at
  /// most `coefficients` numbers for a sample. `stride` is the smallest patch to try.
  static PodBaseline fit(const PodData& data, Index coefficients, const Extent& stride);

  /// Sets `snapshot_estimate`, from `PodData::read_lines`.
  void estimate_snapshot_pod(const PodData& lines, Index coefficients);

  /// Returns the POD for fields of this size, with at most so many coefficients.
  PatchPod for_fields(const Extent& size, Index coefficients) const;

  io::TensorFile to_tensors() const;
  /// A file of format version 1 has only `for_any_size`, and leaves `field` empty.
  static PodBaseline from_tensors(io::TensorFile file, Index channels, const std::string& source);
};

}  // namespace whorl::physics
