// Autoencoders: choosing their sizes, and their common interface.
#pragma once

#include <whorl/nn/models/network.h>
#include <whorl/nn/ops/resize.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::nn {

/// Returns "cae", "ai4hpc", "ai4hpc-3d" and "aeflow", and those that the program has registered.
std::vector<std::string> autoencoder_names();

/// What "cae" is sized for. The other models have fixed sizes, and ignore these goals.
struct DesignGoals {
  double ratio = 16;       ///< The compression ratio, which the model reaches or slightly exceeds.
  Index latent_size = 0;   ///< If positive, replaces `ratio` by a dense bottleneck of so many values.
  io::AxisSet periodic{};  ///< The convolutions wrap round these axes.
};

/// Returns the named model's architecture for fields of this size and channel count.
Architecture design_autoencoder(const std::string& model, int dimensions, const Shape& field,
                                const DesignGoals& goals = {});

/// A network with a latent. It takes fields of any size, unless it has a dense bottleneck.
class Autoencoder : public Network {
 public:
  static std::unique_ptr<Autoencoder> create(const Architecture& architecture);

  /// The field and the latent that go in are each followed by any `Conditions`.
  virtual Tensor encode(const Tensor& field) = 0;
  virtual Tensor decode(const Tensor& latent, const Extent& field_size) = 0;
  Tensor forward(const Tensor& field) override { return decode(encode(field), extent_of(field)); }

  /// Returns the latent as an archive would store it. Evaluation decodes this, so that its errors are an archive's.
  virtual Tensor as_stored(const Tensor& latent) { return latent; }

  /// These do the same as `encode` and `decode` for a tile of a larger field. They differ only where a model treats
  /// whole fields of one size specially, since a tile may happen to have that size.
  virtual Tensor encode_tile(const Tensor& tile) { return encode(tile); }
  virtual Tensor decode_tile(const Tensor& latent, const Extent& tile_size) { return decode(latent, tile_size); }

 protected:
  explicit Autoencoder(Architecture architecture) : Network(std::move(architecture)) {}

  /// Pads the end of each axis to a multiple of the stride, by repeating the edge.
  Tensor pad_to_stride(const Tensor& field) const;
};

}  // namespace whorl::nn
