// The HDF5 files in which fields and latents leave Whorl.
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
  std::string axes;  ///< Also its attribute, so that `Dataset` reads it with no flags.
  std::vector<Index> shape;
  Index first_sample = 0;
  Index first_channel = 0;
  std::string series;  ///< The field that it is a numbered part of, if any.

  /// One data set (N, C, space...) for all of them, with these letters for the space axes.
  static FieldPart of_all(const std::string& name, const Shape& shape, const std::string& letters);
};

/// Data sets of the root that lie beside the fields, by name.
struct Attachments {
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::string, std::string> bytes;

  /// /x, /y and /z, for the axes that have coordinates.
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

  /// Puts the file at its path, once every sample has been written.
  void commit();

 private:
  void write_part(std::size_t index, Index sample, const Box& box, const float* values);

  AtomicFile file_;
  Shape shape_;
  std::vector<FieldPart> parts_;
  std::vector<std::size_t> starts_;  // of each part's values in the file
  std::vector<bool> written_;
};

/// The text attributes of any HDF5 file's root, and Whorl's format version if it has one. Refuses a newer format.
std::map<std::string, std::string> read_text_attributes(const std::filesystem::path& path);

}  // namespace whorl::io
