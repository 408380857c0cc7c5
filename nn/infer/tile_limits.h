// Where a model lets a field be cut into tiles, and how wide their margins must be.
#pragma once

#include <whorl/nn/models/network.h>

namespace whorl::nn {

/// Tiles that keep to these limits give the results of the whole field.
struct TileLimits {
  /// The limits of an encoder or of a decoder. A model without a latent counts as an encoder alone.
  struct Part {
    Extent margin{};    ///< The radius of the receptive field, in cells of the field.
    std::string whole;  ///< A sentence on why this part cannot be cut at all. Empty if it can.
  };

  Extent alignment{1, 1, 1};  ///< A tile and its margins are multiples of this, so that the strides fall alike.
  Part encoder;
  Part decoder;
  /// The axes that can be cut even if the model wraps round them. Any other axis can be cut only if it does not.
  io::AxisSet wraps_in_tiles{true, true, true};
};

/// Returns a network's limits for fields of this size.
TileLimits tile_limits(const Architecture& architecture, const Extent& field);

}  // namespace whorl::nn
