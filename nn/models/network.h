// The description of a model, and the base class of the models that are built from one.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/io/loading/task_spec.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/modules/module.h>

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

namespace whorl::nn {

/// One level of "cae": a down-sampling in the encoder, and the matching up-sampling in the decoder.
struct Stage {
  Extent stride{1, 1, 1};
  Index channels = 1;
  Index hidden = 1;          ///< The channels of the decoder's nonlinear branch.
  Index encoder_hidden = 0;  ///< The channels of the encoder's nonlinear branch, or 0 if it has none.

  bool operator==(const Stage&) const = default;
};

/// One linear code of the refined POD that a "cae" may hold beside its network.
struct PodStage {
  Extent patch{1, 1, 1};
  Index modes = 1;
  bool overlaps = false;  ///< Whether a tile is restored from its neighbours' coefficients too.
  bool is_tied = false;   ///< Whether the encoder's weights are the decoder's first ones, and so are stored once.

  bool operator==(const PodStage&) const = default;
};

/// Everything that is needed to rebuild a model, except its weights.
struct Architecture {
  std::string model;
  int dimensions = 2;
  Index channels = 1;
  Extent stride{1, 1, 1};  ///< The down-sampling factor from the field to the latent.
  Index latent_channels = 1;

  std::vector<Stage> stages;  ///< Only "cae" has stages.
  io::AxisSet periodic{};
  Extent dense_field{};  ///< For a model with a dense layer, the only size of field that it takes.
  std::vector<PodStage> pod_stages;
  Extent pod_field{};  ///< Whole fields of this size go through `pod_stages` instead of the network.

  std::vector<std::string> layers;  ///< Entries such as "conv 32 stride=2 silu". Empty for a named autoencoder.
  io::TaskSpec task;
  std::map<std::string, double> options;  ///< The values of a registered model's own options.
  bool fits_statistics = false;           ///< Whether a regression has a `StatisticsFit`.
  std::vector<Index> velocity;            ///< If the output is made divergence-free, its channel along each space axis.
  double nudging = 0;                     ///< The rate of its `SpectralNudging`, if it has one.
  std::vector<Architecture> parts;  ///< Of a reduced-order model: its autoencoder, and the dynamics of the latent.

  /// Returns one of those, or throws an InputError.
  double option(const std::string& name) const;
  /// Returns one that must be a whole number from 1 to `most`.
  Index size(const std::string& name, Index most) const;
  /// Makes the latent one cell of so many values, for fields of only this size.
  void make_dense(const Extent& field, Index values) {
    std::tie(dense_field, stride, latent_channels) = std::tuple(field, field, values);
  }

  /// Returns the channels of the history's frames and of the input fields.
  Index backbone_inputs() const { return channels * task.history + std::ssize(task.conditioning.inputs); }
  /// Returns the channels that the network takes, which end with one for each parameter.
  Index input_channels() const { return channels * task.history + task.conditioning.channels(); }
  /// Returns the boundaries of a convolution: periodic, or else zeros.
  Boundaries boundaries() const;

  /// These refuse a field of another size than a dense model takes, and an input of other channels too.
  void require_size(const Extent& field) const;
  void require_input(const Tensor& x) const;

  /// Whether the model is an `Autoencoder`.
  bool has_latent() const;
  bool is_dense() const { return dense_field != Extent{}; }
  Shape latent_shape(const Shape& field) const;

  /// Returns the compression ratio: the field's values over the latent's, which cover the field's padding too.
  double ratio(const Extent& field) const;

  bool operator==(const Architecture&) const = default;
};

/// Returns the architecture of these layers for a task on fields of this size and channel count. The convolutions wrap
/// round the `periodic` axes.
Architecture design_stack(const std::vector<std::string>& layers, const io::TaskSpec& task, int dimensions,
                          const Shape& field, const io::AxisSet& periodic = {});

/// Returns the layers of a U-Net that halves the field `depth` times, and doubles its channels from `width` each time.
/// A regression gets only the encoder half.
std::vector<std::string> unet_layers(const io::TaskSpec& task, Index width, Index depth);

/// A model that is built from an `Architecture`. It maps its task's input to the target, one frame at a time.
/// Any `Conditions` follow the input's channels.
class Network : public Module {
 public:
  static std::unique_ptr<Network> create(const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  /// Replaces the random starting weights by ones computed from samples of the data, if the model supports that, as
  /// "cae" does. Call it after `initialize`. The same data gives the same weights on any device.
  virtual void start_from(const io::Dataset& /*data*/, const io::Normalization& /*normalization*/) {}

  /// Tells the model the data's grid and units. Call it after `initialize`, and after loading another model's weights.
  virtual void set_units(const io::Dataset& /*data*/, const io::Normalization& /*normalization*/) {}

  /// Returns what `workflows::train` lowers. `penalty` is the error that the run's options ask for, such as `mse`.
  virtual Loss loss(const io::Batch& batch, const Penalty& penalty);

 protected:
  explicit Network(Architecture architecture) : architecture_(std::move(architecture)) {}

 private:
  Architecture architecture_;
};

}  // namespace whorl::nn
