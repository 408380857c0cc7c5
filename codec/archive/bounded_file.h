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
  struct Attachment {
    Index bytes = 0;
    std::uint64_t checksum = 0;
  };

  int version = 0;
  std::string model;  ///< The fingerprint of the model that encoded the archive.
  Index samples = 0;
  Extent field{};                                 ///< The size of a sample.
  Extent block{};                                 ///< The size of a block. Blocks at the far edges may be smaller.
  std::vector<double> bounds;                     ///< The error bound of each channel, in physical units.
  std::vector<double> latent_bounds;              ///< Empty if the model is not used.
  std::vector<Index> block_bytes;                 ///< The compressed size of each block, in the order of the samples.
  Index model_bytes = 0;                          ///< The size of the embedded model that follows the blocks, or 0.
  std::map<std::string, Attachment> attachments;  ///< They follow the model, in the order of their names.
  io::StoredTypes types;  ///< How the source stored each channel. In version 1, all are plain float32.
  io::FieldType field_type = io::FieldType::float32;  ///< The narrowest type in which physical values keep the bounds.
  io::Coordinates coordinates;
  Texts notes;  ///< Text that the caller stores. The codec does not interpret it.
};

/// Returns each channel's largest finite physical value minus its smallest.
std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group);

/// Writes an archive, dividing the blocks among the ranks and their threads. All samples must have the same size.
struct BoundedEncoder {
  const nn::TrainedModel& model;
  Device device;
  dist::Group group;
  std::vector<double> bounds;  ///< The error bound of each channel.
  std::optional<Extent> block;
  bool embeds_model =
      false;  ///< Stores the model with the latent, if the latent saves more bytes than the model takes.
  bool may_use_model = true;  ///< If false, the latent is left out.

  /// Estimates from a few blocks how many bytes the latent would save, apart from the model's size. One rank does this.
  double latent_saving(const io::Dataset& data) const;

  struct Outcome {
    bool uses_model;
    io::FieldType field_type;
    Index model_bytes;  ///< The size of the embedded model, or 0. Only the root's is filled in.
  };

  /// `notes` go into the manifest, and `attributes` onto the HDF5 file's root group. `attachments` are named
  /// byte strings of any size, which `BoundedFile::attachment` returns. Only the root's are used.
  Outcome write(const io::Dataset& data, const std::filesystem::path& path, const io::Coordinates& coordinates,
                const Texts& notes, const Texts& attributes = {}, const Texts& attachments = {}) const;
};

/// An archive that is open for decoding.
class BoundedFile {
 public:
  /// Returns nothing if the file is not an archive.
  static std::optional<BoundedFile> open(const std::string& path);

  const Manifest& manifest() const { return manifest_; }

  /// Returns the embedded model as the bytes of a safetensors file, or an empty string if there is none.
  std::string embedded_model() const;

  /// Returns nothing if there is no attachment of that name. Throws an InputError if it is damaged.
  std::optional<std::string> attachment(const std::string& name) const;

  /// Reads every block without decoding it, and throws an InputError if one does not match its checksum.
  void verify_blocks() const;

  /// Throws an InputError unless the archive was encoded with `model`.
  void require_model(const nn::TrainedModel& model) const;

  /// Decodes a range of samples, reading only their blocks. Only the root rank passes a sink, which gets
  /// the range's first sample as number 0, and is then committed. `model` may be null if the archive holds no latents.
  void decode(const nn::TrainedModel* model, Range samples, const dist::Group& group, io::FieldSink* sink) const;

 private:
  BoundedFile(std::string path, io::StoredBytes bytes);

  std::string path_;
  io::StoredBytes bytes_;
  Manifest manifest_;
  std::vector<Index> starts_;  // the byte offset of each block, and of the last block's end
};

}  // namespace whorl::codec
