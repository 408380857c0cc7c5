// Fits a band's linear predictor. Only the encoder does this, so no archive depends on it.
#pragma once

#include <whorl/codec/grid/grid.h>

#include <span>

namespace whorl::codec {

/// The weights of a linear predictor, in fixed point.
struct Predictor {
  int fraction_bits = 0;
  std::vector<Index> weights;  ///< One for each reference, or none.
};

/// Returns the predictor of `target` that saves the most bits, less those that it takes itself. Each reference points
/// to its value for the first cell. The first `own` of them lie in the target itself, so the decoder will only know
/// them rounded. All values are in steps. The fit reads only some of the cells.
Predictor fit_predictor(const Grid& target, std::span<const float* const> references, Index own, const Grid& holes);

}  // namespace whorl::codec
