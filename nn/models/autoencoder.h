#pragma once

#include <whorl/nn/models/network.h>
#include <whorl/nn/ops/resize.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::nn {

/// "cae", "ai4hpc", "ai4hpc-3d" and "aeflow"
std::vector<std::string> autoencoder_names();

/// Only "cae" heeds these.
struct DesignGoals {
  double ratio = 16;       ///< It reaches this or a little more.
  Index latent_size = 0;   ///< Instead: a dense bottleneck of so many values.
  io::AxisSet periodic{};  ///< Its convolutions wrap round these axes.
};

/// Fits a model to fields of this size and channel count.
Architecture design_autoencoder(const std::string& model, int dimensions, const Shape& field,
                                const DesignGoals& goals = {});

/// Works on fields of any size, unless it is dense.
class Autoencoder : public Network {
 public:
  static std::unique_ptr<Autoencoder> create(const Architecture& architecture);

  virtual Tensor encode(const Tensor& field) = 0;
  virtual Tensor decode(const Tensor& latent, const Extent& field_size) = 0;
  Tensor forward(const Tensor& field) override { return decode(encode(field), extent_of(field)); }

 protected:
  explicit Autoencoder(Architecture architecture) : Network(std::move(architecture)) {}

  /// Repeats the far edges up to a multiple of the stride.
  Tensor pad_to_stride(const Tensor& field) const;
};

}  // namespace whorl::nn
