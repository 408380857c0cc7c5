// Writes fields and latents to HDF5 files.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/write/field_sink.h>
#include <whorl/io/write/field_type.h>
#include <whorl/io/write/mesh_points.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

/// A data set that holds some channels of some samples. Its sample axes count through those samples, and its
/// component axes through those channels.
struct FieldPart {
  std::string path;
  std::string axes;  ///< Is stored as an attribute, so that `Dataset` can read the file with default options.
  std::vector<Index> shape;
  Index first_sample = 0;
  Index first_channel = 0;
  std::string series;  ///< The numbered series to which the data set belongs, if any.

  /// Returns one data set (N, C, space...) that holds all samples and channels. `letters` names the space axes.
  static FieldPart of_all(const std::string& name, const Shape& shape, const std::string& letters);
};

/// Extra data sets, by name, that are written to the root group beside the fields.
struct Attachments {
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::string, std::vector<double>> columns;  ///< Stored with the shape (N, 1).
  std::map<std::string, std::string> bytes;
  std::optional<MeshPoints> points;

  /// Returns /x, /y and /z, for the axes that have coordinates.
  static Attachments of(const Coordinates& coordinates, const std::string& letters);
};

struct FieldFileOptions {
  FieldType type = FieldType::float32;
  /// Stores the attributes as strings of fixed length, which HDF5's checksums cover. h5py reads those as `bytes`.
  bool is_archive = false;
};

/// Writes physical values. Every data set has checksums, which HDF5 verifies in whatever program reads it.
class FieldWriter final : public FieldSink {
 public:
  using Attributes = std::map<std::string, std::string>;

  /// `shape.n` counts all samples. The text, in UTF-8, becomes attributes of the root beside `whorl_format_version`.
  FieldWriter(const std::filesystem::path& path, const Shape& shape, std::vector<FieldPart> parts,
              const Attributes& text = {}, const Attachments& attachments = {}, const FieldFileOptions& options = {});
  FieldWriter(const std::filesystem::path& path, const std::string& name, const Shape& shape,
              const std::string& letters, const Attributes& text = {}, const Attachments& attachments = {},
              const FieldFileOptions& options = {})
      : FieldWriter(path, shape, {FieldPart::of_all(name, shape, letters)}, text, attachments, options) {}
  ~FieldWriter() override;

  /// Samples, and their boxes, may come in any order. Boxes of the first one's size are written fastest.
  void write(Index sample, std::span<const float> channels_last);
  void write(Index sample, const Box& box, std::span<const float> channels_last) override;
  void write_stored(Index sample, const Box& box, std::span<const StoredValue> values,
                    std::span<const StoredType> types) override;

  /// Moves the finished file to its path. Every sample must have been written.
  void commit() override;

 private:
  class File;

  std::unique_ptr<File> file_;
};

/// Returns one of a file's `Attachments::bytes`, or nothing if it has none of that name. Throws an InputError if the
/// bytes are damaged.
std::optional<std::string> read_attachment(const std::filesystem::path& path, const std::string& name);

/// Returns the text attributes of an HDF5 file's root group, and Whorl's format version if the file has one. Throws an
/// InputError if that version is newer than this release can read.
std::map<std::string, std::string> read_text_attributes(const std::filesystem::path& path);

}  // namespace whorl::io
