// A trained model with its normalisation, as model.safetensors holds it.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/nn/models/autoencoder.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::nn {

/// What the training data showed of one periodic axis. A model that does not know a value has 0 for it.
struct Period {
  Index cells = 0;
  double length = 0;  ///< In the units of the coordinates.
  double jump = 0;    ///< The mean squared difference across the axis's ends, over that between the cells beside them.
};

/// How a model is applied to the data at hand. A model's file does not hold this.
struct Application {
  /// The letters of the axes along which the data repeats, or "none". If empty, the data itself decides.
  std::string periodic;
  std::optional<Extent> tile;  ///< The size of a tile, in cells. If absent, only large fields are cut into tiles.
  Index time_step = 1;         ///< How many of the data's time steps make one time step of the training data.
  std::map<std::string, double> parameters;  ///< Values that take the place of the data's.
};

/// A network, and everything else that is needed to apply it to fields in physical units.
struct TrainedModel {
  std::unique_ptr<Network> network;
  io::Normalization normalization;
  std::vector<std::string> channels;
  io::Selection reading;  ///< How the training data was read. The paths are not stored.
  io::Geometry geometry;
  std::string space_letters;  ///< The space axes in the model's order, such as "zx". May be empty.
  /// Each channel's lowest and highest training value, by which a rollout is judged. May be empty.
  std::vector<std::pair<double, double>> ranges;
  std::array<Period, 3> periods{};
  Application application;

  /// Returns the network as an autoencoder, or throws an InputError if it has no latent.
  Autoencoder& autoencoder() const;

  /// Returns the file's model, ready for inference: batch norm uses its running statistics.
  static TrainedModel load(const std::filesystem::path& file, Device device = {},
                           Precision precision = Precision::fp32);
  /// Does the same for a file that has been read. `source` names the file in errors.
  static TrainedModel from(const io::TensorFile& file, const std::string& source, Device device = {},
                           Precision precision = Precision::fp32);
  io::TensorFile to_tensors() const;
  void save(const std::filesystem::path& file) const;
  /// Returns everything that the file holds except the weights.
  std::map<std::string, std::string> metadata() const;

  // For Whorl's own use:

  /// Returns the network's task, with its stride counted in the time steps of the data at hand, and with the
  /// parameters of the `application`.
  io::TaskSpec task() const;

  /// Returns a short hash of everything that decides what a latent means.
  std::string fingerprint() const;
  /// Returns the fingerprint that the model would have without its refined POD, which a bounded archive does not use.
  std::string network_fingerprint() const;
  /// Refuses an encoded file whose `stored` fingerprint is another model's.
  void require_fingerprint(const std::string& stored, const std::string& file) const;
};

/// For Whorl's own use: returns how many stored time steps a selection's slice takes from one sample to the next.
Index time_step_of(const io::Selection& selection);

}  // namespace whorl::nn
