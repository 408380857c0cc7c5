// Fits the codec's linear predictor to a block.
#pragma once

#include <whorl/codec/predict/history.h>

namespace whorl::codec {

/// Returns the weights that best predict a channel from its taps, by least squares on a subset of its cells. The
/// weights are stored in the archive, so the fit need not be exact. `history` must hold this channel's unquantised
/// residuals.
Weights fit_weights(History& history, Index channel, bool first_slice);

}  // namespace whorl::codec
