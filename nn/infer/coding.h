// Encoding and decoding data sets into files. The ranks share out the samples, or the tiles of large ones.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/write/field_file.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// An autoencoder, and where and how to apply it.
struct Coding {
  const TrainedModel& model;
  Device device;
  dist::Group group;
  /// The size of a tile, in cells of the field. If absent, only fields that are large or do not fit in memory are
  /// tiled.
  std::optional<Extent> tile;
  bool decodes_normalized = false;  ///< `decode` leaves the normalisation to the sink, which can undo it in float64.
  std::string parameter_prefix;     ///< What comes before the names of the parameters in a file of latents.

  /// Returns the shape of the fields' latents, which depends on whether they are periodic. All ranks call it.
  Shape latent_shape(const io::Dataset& fields) const;

  // Only the root passes a writer, which these functions commit. All samples must have the same size.
  void encode(const io::Dataset& fields, io::FieldSink* writer) const;
  void decode(const io::Dataset& latents, const Extent& field_size, io::FieldSink* writer) const;
};

}  // namespace whorl::nn
