// A linear autoencoder that starts as the best POD and improves on it by least squares.
#pragma once

#include <whorl/io/select/geometry.h>
#include <whorl/physics/pod_baseline.h>

namespace whorl::physics {

/// A linear code for each tile of a field.
struct LinearCode {
  Extent patch{1, 1, 1};
  /// A tile's coefficients are its products with these rows, plus `bias`.
  Rows encoder;
  std::vector<float> bias;
  /// A tile is restored as a sum of these rows. Their factors are the tile's coefficients; then, if `overlaps`, those
  /// of the tiles before and after it along each axis that has several tiles; and last the number 1.
  Rows decoder;
  bool overlaps = false;

  /// Neighbours wrap round the `periodic` axes, and are 0 beyond the other edges. Masked values count as 0.
  Fields reconstruct(const Fields& fields, const io::AxisSet& periodic) const;
};

/// Codes that are applied in turn, each to what the earlier ones have left.
using RefinedPod = std::vector<LinearCode>;

Fields reconstruct(const RefinedPod& codes, const Fields& fields, const io::AxisSet& periodic);

/// Returns codes for whole fields that keep at most `coefficients` numbers, and whose validation error is at most the
/// baseline's. Each of these refinements is kept if it lowers that error:
/// - channels are weighted, so that one which no POD can compress does not use up the modes;
/// - a POD of patches spends the coefficients that snapshot POD leaves over;
/// - each tile is restored from its neighbours' coefficients too.
RefinedPod refine(const PodBaseline& baseline, const PodData& data, Index coefficients, const io::AxisSet& periodic);

}  // namespace whorl::physics
