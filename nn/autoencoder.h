#pragma once

#include <whorl/nn/module.h>
#include <whorl/nn/resize.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::nn {

/// All that is needed to build one of Whorl's autoencoders again.
struct Architecture {
  std::string model;
  int dimensions = 2;
  Index channels = 1;
  Extent stride{1, 1, 1};  ///< Field cells for each latent cell.
  Index latent_channels = 1;

  Shape latent_shape(const Shape& field) const;

  /// Field values over latent values, padding and all.
  double ratio(const Extent& field) const;

  bool operator==(const Architecture&) const = default;
};

/// "cae", "ai4hpc", "ai4hpc-3d" and "aeflow"
std::vector<std::string> autoencoder_names();

/// Fits a model to fields of this size and channel count. Only "cae" heeds the ratio: it reaches it or a little more.
Architecture design_autoencoder(const std::string& model, int dimensions, const Shape& field, double ratio = 16);

/// How many latent cells away the encoder and the decoder look. A tile with such margins gives what the whole field
/// would. There is none for one whose result depends on the field's size.
struct Reach {
  std::optional<Index> encoder;
  std::optional<Index> decoder;
};

Reach reach_of(const Architecture& architecture);

/// Works on fields of any size.
class Autoencoder : public Module {
 public:
  static std::unique_ptr<Autoencoder> create(const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  virtual Tensor encode(const Tensor& field) = 0;
  virtual Tensor decode(const Tensor& latent, const Extent& field_size) = 0;
  Tensor forward(const Tensor& field) override { return decode(encode(field), extent_of(field)); }

 protected:
  explicit Autoencoder(Architecture architecture) : architecture_(std::move(architecture)) {}

  /// Repeats the far edges up to a multiple of the stride.
  Tensor pad_to_stride(const Tensor& field) const;

 private:
  Architecture architecture_;
};

}  // namespace whorl::nn
