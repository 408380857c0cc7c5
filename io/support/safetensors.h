// The safetensors format, in which weights pass to and from PyTorch.
#pragma once

#include <whorl/core/shape.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace whorl::io {

struct StoredTensor {
  std::vector<Index> shape;   ///< Empty for a scalar.
  std::vector<float> values;  ///< The last axis varies fastest.

  bool operator==(const StoredTensor&) const = default;
};

struct TensorFile {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;

  bool operator==(const TensorFile&) const = default;
};

/// Reads a file, converting F64, F16 and BF16 to float. Skips integer and boolean tensors, such as PyTorch's counters.
/// Refuses a file of Whorl's that is damaged or of a newer format.
TensorFile read_safetensors(const std::filesystem::path& path);

/// Does as `read_safetensors` for a file that is in memory. `source` names the file in errors.
TensorFile parse_safetensors(const std::string& bytes, const std::string& source);

/// Returns the bytes that `write_safetensors` writes.
std::string to_safetensors(const TensorFile& contents);

/// Writes all tensors as F32, and adds the format version and a checksum to the metadata. The file appears whole or not
/// at all.
void write_safetensors(const std::filesystem::path& path, const TensorFile& contents);

}  // namespace whorl::io
