// Encoding and decoding data sets into files. The ranks share out the samples, or the tiles of large ones.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/write/field_file.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

struct Coding {
  const TrainedModel& model;
  Device device;
  dist::Group group;
  std::optional<Extent>
      tile;  ///< In cells of the field. If absent, fields are tiled where they are large or do not fit.

  // Only the root has a writer, and commits it. The samples have one size.
  void encode(const io::Dataset& fields, io::FieldWriter* writer) const;
  void decode(const io::Dataset& latents, const Extent& field_size, io::FieldWriter* writer) const;
};

}  // namespace whorl::nn
