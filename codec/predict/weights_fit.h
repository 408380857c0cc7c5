#pragma once

#include <whorl/codec/predict/history.h>

namespace whorl::codec {

/// The weights that best predict a channel from its taps, by least squares on some of its cells. They are stored in the
/// file, so this may round as it likes. The channel's own history must hold its values before quantisation.
Weights fit_weights(History& history, Index channel, bool first_slab);

}  // namespace whorl::codec
