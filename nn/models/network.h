#pragma once

#include <whorl/io/loading/task.h>
#include <whorl/nn/modules/module.h>

#include <memory>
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

/// All that is needed to build one of Whorl's models again.
struct Architecture {
  std::string model;
  int dimensions = 2;
  Index channels = 1;
  Extent stride{1, 1, 1};  ///< Field cells for each latent cell.
  Index latent_channels = 1;

  std::vector<Stage> stages;  ///< Of "cae".
  io::AxisSet periodic{};
  Extent dense_field{};  ///< If it has a dense layer: the one size of field that it takes.

  std::vector<std::string> layers;  ///< Of any other than the autoencoders that have names. See docs/surrogates.md.
  io::Task task;

  /// Whether the model is an `Autoencoder`.
  bool has_latent() const;
  bool is_dense() const { return dense_field != Extent{}; }
  Shape latent_shape(const Shape& field) const;

  /// Field values over latent values, padding and all.
  double ratio(const Extent& field) const;

  bool operator==(const Architecture&) const = default;
};

/// A model of these layers for a task on fields of this size and channel count. Its convolutions wrap round the
/// `periodic` axes.
Architecture design_stack(const std::vector<std::string>& layers, const io::Task& task, int dimensions,
                          const Shape& field, const io::AxisSet& periodic = {});

/// A U-Net that halves the field `depth` times, doubling its channels from `width`. A regression gets its first half.
std::vector<std::string> unet_layers(const io::Task& task, Index width, Index depth);

/// A model that its architecture describes. It turns its task's input into the target, one frame at a time.
class Network : public Module {
 public:
  static std::unique_ptr<Network> create(const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  /// Improves on the random starting weights with what some of the data shows, if the model knows how. Call it after
  /// `initialize`. The same data gives the same weights on any device.
  virtual void start_from(const io::Dataset& /*data*/, const io::Normalization& /*normalization*/) {}

 protected:
  explicit Network(Architecture architecture) : architecture_(std::move(architecture)) {}

 private:
  Architecture architecture_;
};

}  // namespace whorl::nn
