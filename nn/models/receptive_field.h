// How far an autoencoder looks, which decides the margins of tiles.
#pragma once

#include <whorl/nn/models/network.h>

#include <optional>

namespace whorl::nn {

/// The radii of the encoder's and the decoder's receptive fields, in latent cells. A tile with such a margin gives the
/// same result as the whole field. A radius is absent where tiling is not supported, as when the result depends on the
/// field's size.
struct ReceptiveField {
  std::optional<Index> encoder;
  std::optional<Index> decoder;
};

/// For Whorl's own use.
ReceptiveField receptive_field_of(const Architecture& architecture);

}  // namespace whorl::nn
