// Writes fields and latents to HDF5 files.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/support/atomic_file.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

/// A float32 data set that holds some channels of some samples. Its sample axes count through those samples, and its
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
  std::map<std::string, std::string> bytes;

  /// Returns /x, /y and /z, for the axes that have coordinates.
  static Attachments of(const Coordinates& coordinates, const std::string& letters);
};

class FieldWriter {
 public:
  using Attributes = std::map<std::string, std::string>;

  /// `shape.n` counts all samples. The text, in UTF-8, becomes attributes of the root beside `whorl_format_version`.
  FieldWriter(const std::filesystem::path& path, const Shape& shape, std::vector<FieldPart> parts,
              const Attributes& text = {}, const Attachments& attachments = {});
  FieldWriter(const std::filesystem::path& path, const std::string& name, const Shape& shape,
              const std::string& letters, const Attributes& text = {}, const Attachments& attachments = {})
      : FieldWriter(path, shape, {FieldPart::of_all(name, shape, letters)}, text, attachments) {}

  /// Samples, and their boxes, may come in any order.
  void write(Index sample, std::span<const float> channels_last) {
    write(sample, {.size = shape_.space()}, channels_last);
  }
  void write(Index sample, const Box& box, std::span<const float> channels_last);

  /// Moves the finished file to its path. Every sample must have been written.
  void commit();

 private:
  void write_part(std::size_t index, Index sample, const Box& box, const float* values);

  AtomicFile file_;
  Shape shape_;
  std::vector<FieldPart> parts_;
  std::vector<std::size_t> starts_;  // the byte offset of each part's values in the file
  std::vector<bool> written_;
};

/// Returns the text attributes of an HDF5 file's root group, and Whorl's format version if the file has one. Throws an
/// InputError if that version is newer than this release can read.
std::map<std::string, std::string> read_text_attributes(const std::filesystem::path& path);

}  // namespace whorl::io
