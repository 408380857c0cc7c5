// Parsing one entry of `Architecture::layers`, such as "conv 32 stride=2 silu".
#pragma once

#include <whorl/nn/ops/activation.h>

#include <string>

namespace whorl::nn {

constexpr Index usual_unet_width = 16;
constexpr Index usual_unet_depth = 2;

struct Layer {
  enum class Kind : std::uint8_t {
    conv,
    conv_transpose,
    upsample,
    upsample_linear,
    max_pool,
    average_pool,
    batch_norm,
    group_norm,
    keep,    ///< Starts a skip connection.
    join,    ///< Ends the latest skip connection by concatenating.
    add,     ///< Ends the latest skip connection by adding.
    latent,  ///< Marks where an autoencoder's encoder ends.
    activation,
  };

  /// Parses a layer. An InputError's message has no subject ("is no kind of layer"), so that the caller can name it.
  static Layer from(const std::string& text);

  bool convolves() const { return kind == Kind::conv || kind == Kind::conv_transpose; }
  bool grows() const { return kind == Kind::conv_transpose || kind == Kind::upsample || kind == Kind::upsample_linear; }
  /// Whether the layer just transforms the previous layer's output, and is neither a skip connection nor a marker.
  bool is_plain() const {
    return kind != Kind::keep && kind != Kind::join && kind != Kind::add && kind != Kind::latent;
  }

  Kind kind = Kind::activation;
  Index channels = 0;  ///< A convolution's output channels, or 0 for as many as the model's output has.
  Index kernel = 3;
  Index stride = 1;
  Index groups = 1;
  Activation activation;
};

}  // namespace whorl::nn
