// The HDF5 files in which fields and latents leave Whorl.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/atomic_file.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

/// Writes one float32 data set (N, C, space...) with an `axes` attribute, so that `Dataset` reads it with no flags.
class FieldWriter {
 public:
  /// `shape.n` counts all samples. The text, in UTF-8, becomes attributes of the root beside `whorl_format_version`.
  FieldWriter(const std::filesystem::path& path, const std::string& dataset_name, const Shape& shape, int dimensions,
              const std::map<std::string, std::string>& text_attributes = {});

  /// Samples may come in any order.
  void write(Index sample, std::span<const float> channels_last);

  /// Puts the file at its path, once every sample has been written.
  void commit();

 private:
  AtomicFile file_;
  Shape shape_;
  std::size_t data_start_ = 0;
  std::vector<bool> written_;
};

/// The text attributes of any HDF5 file's root. Refuses a file from a Whorl with a newer format.
std::map<std::string, std::string> read_text_attributes(const std::filesystem::path& path);

}  // namespace whorl::io
