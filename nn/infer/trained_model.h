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

/// A model with all that is needed to apply it to physical fields: what model.safetensors holds.
struct TrainedModel {
  std::unique_ptr<Network> network;
  io::Normalization normalization;
  std::vector<std::string> channels;
  io::Selection reading;  ///< How its training data was read. The paths are not stored.
  io::Geometry geometry;
  std::string space_letters;  ///< Of the axes as it sees them, as in "zx". May be empty.

  /// The network, or an InputError if it has no latent.
  Autoencoder& autoencoder() const;

  /// Ready for inference: batch norm uses its running statistics.
  static TrainedModel load(const std::filesystem::path& file, Device device = {},
                           Precision precision = Precision::fp32);
  /// `source` names the file in errors.
  static TrainedModel from(const io::TensorFile& file, const std::string& source, Device device = {},
                           Precision precision = Precision::fp32);
  io::TensorFile to_tensors() const;
  void save(const std::filesystem::path& file) const;
  /// All that the file holds beside the weights.
  std::map<std::string, std::string> metadata() const;

  // For Whorl's own use:

  /// A short hash of all that decides what a latent means.
  std::string fingerprint() const;
  /// Refuses a file that another model encoded.
  void require_fingerprint(const std::string& stored, const std::string& file) const;
};

}  // namespace whorl::nn
