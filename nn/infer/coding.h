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

  // Only the root passes a writer, which these functions commit. All samples must have the same size.
  void encode(const io::Dataset& fields, io::FieldWriter* writer) const;
  void decode(const io::Dataset& latents, const Extent& field_size, io::FieldWriter* writer) const;
};

}  // namespace whorl::nn
