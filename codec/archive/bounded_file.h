// Writes and reads archives: compressed files from which every value is restored within an absolute error bound.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/stream_file.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::codec {

using Texts = std::map<std::string, std::string>;

/// An archive's table of contents, which is stored at its end.
struct Manifest {
  static constexpr int present_version = 1;

  int version = present_version;
  std::string model;  ///< The fingerprint of the model that encoded the archive.
  Index samples = 0;
  Extent field{};                     ///< The size of a sample.
  Extent block{};                     ///< The size of a block. Blocks at the far edges may be smaller.
  std::vector<double> bounds;         ///< The error bound of each channel.
  std::vector<double> latent_bounds;  ///< Empty if the model is not used.
  std::vector<Index> block_bytes;     ///< The compressed size of each block, in the order of the samples.
  Index model_bytes = 0;              ///< The size of the embedded model that follows the blocks, or 0.
  io::Coordinates coordinates;
  Texts notes;  ///< Text that the caller stores. The codec does not interpret it.
};

/// Returns each channel's largest finite value minus its smallest.
std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group);

/// Writes an archive, dividing the blocks among the ranks and their threads. All samples must have the same size.
struct BoundedEncoder {
  const nn::TrainedModel& model;
  Device device;
  dist::Group group;
  std::vector<double> bounds;  ///< The error bound of each channel.
  std::optional<Extent> block;
  bool embeds_model = false;

  struct Outcome {
    bool uses_model;
    /// The largest error from rounding decoded values to float32, if float32 is too coarse for a bound.
    double excess_rounding;
  };

  /// `notes` go into the manifest, and `attributes` onto the HDF5 file's root group.
  Outcome write(const io::Dataset& data, const std::filesystem::path& path, const io::Coordinates& coordinates,
                const Texts& notes, const Texts& attributes = {}) const;
};

/// An archive that is open for decoding.
class BoundedFile {
 public:
  /// Returns nothing if the file is not an archive.
  static std::optional<BoundedFile> open(const std::string& path);

  const Manifest& manifest() const { return manifest_; }

  /// Returns the embedded model as the bytes of a safetensors file, or an empty string if there is none.
  std::string embedded_model() const;

  /// Throws an InputError unless the archive was encoded with `model`.
  void require_model(const nn::TrainedModel& model) const;

  /// Decodes a range of samples, reading only their blocks. Only the root rank passes a writer, which is then
  /// committed. `model` may be null if the archive holds no latents.
  void decode(const nn::TrainedModel* model, Range samples, const dist::Group& group, io::FieldWriter* writer) const;

 private:
  BoundedFile(std::string path, io::StoredBytes bytes);

  std::string path_;
  io::StoredBytes bytes_;
  Manifest manifest_;
  std::vector<Index> starts_;  // the byte offset of each block, and of the last block's end
};

}  // namespace whorl::codec
