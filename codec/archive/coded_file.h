// Reads coded archives.
#pragma once

#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/dist/ranks/group.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/stream_file.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::codec {

using Texts = std::map<std::string, std::string>;

/// What an archive keeps of its values.
struct Target {
  std::vector<double> bounds;  ///< The error bound of each channel, in physical units.
  double vrmse = 0;            ///< If there are no bounds: the VRMSE is at most this.
};

/// An archive's table of contents, which is stored at its end.
struct Manifest {
  struct Attachment {
    Index bytes = 0;
    std::uint64_t checksum = 0;
  };

  int version = 0;
  std::string model;  ///< The fingerprint of the model. In version 3 it is empty unless a block uses that.
  BlockGrid grid;
  Index channels = 0;
  Target target;
  std::vector<double> latent_bounds;  ///< In versions 1 and 2: the error bound of each channel of the latent.
  std::vector<Index> block_bytes;     ///< The compressed size of each block, in the order of the samples.
  Index model_bytes = 0;              ///< The size of the embedded model that follows the blocks, or 0.
  std::map<std::string, Attachment> attachments;  ///< They follow the model, in the order of their names.
  io::StoredTypes types;  ///< How the source stored each channel. In version 1, all are plain float32.
  io::FieldType field_type = io::FieldType::float32;  ///< The narrowest type in which physical values keep the bounds.
  io::Coordinates coordinates;
  Texts notes;  ///< Text that the caller stores. The codec does not interpret it.

  bool needs_model() const { return version > 2 ? !model.empty() : !latent_bounds.empty(); }
};

/// An archive that is open for decoding.
class CodedFile {
 public:
  /// Returns nothing if the file is not an archive.
  static std::optional<CodedFile> open(const std::string& path);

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
  /// the range's first sample as number 0, and is then committed. `model` may be null if the archive needs none.
  void decode(const nn::TrainedModel* model, Range samples, const dist::Group& group, io::FieldSink* sink) const;

  /// Decodes some blocks on this rank. The model must be the one that `require_model` accepts.
  std::vector<Frames> decode_blocks(const nn::TrainedModel* model, std::span<const Index> numbers) const;

 private:
  CodedFile(std::string path, io::StoredBytes bytes);

  std::string path_;
  io::StoredBytes bytes_;
  Manifest manifest_;
  std::vector<Index> starts_;  // the byte offset of each block, and of the last block's end
};

}  // namespace whorl::codec
