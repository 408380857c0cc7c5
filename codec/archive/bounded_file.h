// Fields in a file from which every value comes back within a bound. docs/compression.md has the format.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/stream_file.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::codec {

using Texts = std::map<std::string, std::string>;

/// What a file says of itself, after its blocks.
struct Manifest {
  static constexpr int present_version = 1;

  int version = present_version;
  std::string model;  ///< Its fingerprint.
  Index samples = 0;
  Extent field{};
  Extent block{};  ///< Those at the far edges may be smaller.
  std::vector<double> bounds;
  std::vector<double> latent_bounds;  ///< Empty if the model is not used.
  std::vector<Index> block_bytes;     ///< Sample by sample.
  Index model_bytes = 0;              ///< Of an embedded model, which follows the blocks.
  io::Coordinates coordinates;
  Texts notes;  ///< The caller's own.
};

/// Each channel's largest finite value less its smallest.
std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group);

/// The ranks, and each rank's threads, share out the blocks. The samples have one size.
struct BoundedEncoder {
  const nn::TrainedModel& model;
  Device device;
  dist::Group group;
  std::vector<double> bounds;  ///< For each channel.
  std::optional<Extent> block;
  bool embeds_model = false;

  struct Outcome {
    bool uses_model;
    /// Decoded values are float32. If that is too coarse for a bound, this is how far it moves a value at most.
    double excess_rounding;
  };

  /// The attributes are those of the file's root.
  Outcome write(const io::Dataset& data, const std::filesystem::path& path, const io::Coordinates& coordinates,
                const Texts& notes, const Texts& attributes = {}) const;
};

class BoundedFile {
 public:
  /// Nothing if the file is of another kind.
  static std::optional<BoundedFile> open(const std::string& path);

  const Manifest& manifest() const { return manifest_; }

  /// As safetensors, or empty.
  std::string embedded_model() const;

  void require_model(const nn::TrainedModel& model) const;

  /// Reads only these samples' bytes. Only the root has a writer, and commits it. A file without latents needs no
  /// model.
  void decode(const nn::TrainedModel* model, Range samples, const dist::Group& group, io::FieldWriter* writer) const;

 private:
  BoundedFile(std::string path, io::StoredBytes bytes);

  std::string path_;
  io::StoredBytes bytes_;
  Manifest manifest_;
  std::vector<Index> starts_;  // of each block, and of what follows the last
};

}  // namespace whorl::codec
