#pragma once

#include <whorl/io/dataset.h>
#include <whorl/nn/module.h>
#include <whorl/nn/resize.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::nn {

/// One of the steps by which "cae" shrinks a field, and grows it again.
struct Stage {
  Extent stride{1, 1, 1};
  Index channels = 1;
  Index hidden = 1;          ///< The channels of the decoder's nonlinear correction,
  Index encoder_hidden = 0;  ///< and of the encoder's, if it has one.

  bool operator==(const Stage&) const = default;
};

/// All that is needed to build one of Whorl's autoencoders again.
struct Architecture {
  std::string model;
  int dimensions = 2;
  Index channels = 1;
  Extent stride{1, 1, 1};  ///< Field cells for each latent cell.
  Index latent_channels = 1;

  // Only "cae" has these.
  std::vector<Stage> stages;
  io::AxisSet periodic{};
  Extent dense_field{};  ///< If its last stage is dense: the one size of field that it takes.

  bool is_dense() const { return dense_field != Extent{}; }
  Shape latent_shape(const Shape& field) const;

  /// Field values over latent values, padding and all.
  double ratio(const Extent& field) const;

  bool operator==(const Architecture&) const = default;
};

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

/// How many latent cells away the encoder and the decoder look. A tile with such margins gives what the whole field
/// would. There is none for one whose result depends on the field's size.
struct Reach {
  std::optional<Index> encoder;
  std::optional<Index> decoder;
};

Reach reach_of(const Architecture& architecture);

/// Works on fields of any size, unless it is dense.
class Autoencoder : public Module {
 public:
  static std::unique_ptr<Autoencoder> create(const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  /// Improves on the random starting weights with what some of the data shows, if the model knows how. Call it after
  /// `initialize`. The same data gives the same weights on any device.
  virtual void start_from(const io::Dataset& /*data*/, const io::Normalization& /*normalization*/) {}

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
