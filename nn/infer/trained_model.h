// A trained model with its normalisation, as model.safetensors holds it.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/nn/models/autoencoder.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace whorl::nn {

/// A network, and everything else that is needed to apply it to fields in physical units.
struct TrainedModel {
  std::unique_ptr<Network> network;
  io::Normalization normalization;
  std::vector<std::string> channels;
  io::Selection reading;  ///< How the training data was read. The paths are not stored.
  io::Geometry geometry;
  std::string space_letters;  ///< The space axes in the model's order, such as "zx". May be empty.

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

  /// Returns a short hash of everything that decides what a latent means.
  std::string fingerprint() const;
  /// Refuses an encoded file whose `stored` fingerprint is another model's.
  void require_fingerprint(const std::string& stored, const std::string& file) const;
};

}  // namespace whorl::nn
