#pragma once

#include <whorl/nn/models/network.h>

#include <optional>

namespace whorl::nn {

/// How many latent cells away the encoder and the decoder look. A tile with such margins gives what the whole field
/// would. There is none for one whose result depends on the field's size.
struct ReceptiveField {
  std::optional<Index> encoder;
  std::optional<Index> decoder;
};

ReceptiveField receptive_field_of(const Architecture& architecture);

}  // namespace whorl::nn
