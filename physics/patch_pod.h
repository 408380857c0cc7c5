// Proper orthogonal decomposition (POD) of patches. With the whole field as the only patch, it is snapshot POD.
#pragma once

#include <whorl/physics/patches.h>

namespace whorl::physics {

/// Compresses a field by tiling it with patches, and keeping each patch's coefficients on the same few POD modes.
struct PatchPod {
  /// Which patches of the training data the modes are fitted to.
  enum class Kind : std::uint8_t {
    random,    ///< Patches from random places. The modes suit any part of any field.
    aligned,   ///< The tiles themselves. The modes know where walls and bodies lie within a tile.
    snapshot,  ///< Whole fields.
  };
  /// A quick fit is good enough to compare patch sizes.
  enum class Effort : std::uint8_t { quick, thorough };

  Kind kind = Kind::random;
  Extent patch{1, 1, 1};
  std::vector<float> mean;
  Rows modes;

  /// Fits up to `modes` modes. The fields must hold no NaN.
  static PatchPod fit(const Fields& fields, Kind kind, const Extent& patch, Index modes,
                      Effort effort = Effort::thorough);

  /// Returns how many coefficients are kept for a field of this size.
  Index coefficients(const Extent& field) const { return patches_in(field, patch) * modes.count(); }
  /// Returns this POD with only as many modes as give at most `coefficients` numbers for a field of this size.
  PatchPod within(Index coefficients, const Extent& field) const;
  /// Returns the size of the mean and the modes.
  Index bytes() const { return (std::ssize(mean) + std::ssize(modes.values)) * Index{sizeof(float)}; }

  /// Masked values count as 0, as they do for a network.
  Fields reconstruct(const Fields& fields) const;
};

/// Returns "random", "aligned" or "snapshot".
std::string name_of(PatchPod::Kind kind);

}  // namespace whorl::physics
