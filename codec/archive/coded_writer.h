// Writes coded archives, from which the values are restored within an error bound or with a given VRMSE.
#pragma once

#include <whorl/codec/archive/coded_file.h>

namespace whorl::codec {

/// Divides the blocks among the ranks and their threads. All samples must have the same size.
struct CodedWriter {
  Target target;
  /// Null, or a model that `nn::has_prior`. A block uses it only where that takes fewer bytes.
  const nn::TrainedModel* model = nullptr;
  Device device;
  dist::Group group;
  std::optional<Extent> tile;
  bool embeds_model = false;  ///< Stores the model too, and so uses it only if it saves more bytes than it takes.

  /// Estimates from a few blocks how many bytes the model would save, apart from its own size.
  double saving_of_model(const io::Dataset& data) const;

  /// `notes` go into the manifest, and `attributes` onto the HDF5 file's root group. `attachments` are named
  /// byte strings of any size, which `CodedFile::attachment` returns. Only the root's are used.
  void write(const io::Dataset& data, const std::filesystem::path& path, const io::Coordinates& coordinates,
             const Texts& notes, const Texts& attributes = {}, const Texts& attachments = {}) const;
};

/// Returns the model as an archive stores it.
std::string packed_model(const nn::TrainedModel& model);

}  // namespace whorl::codec
