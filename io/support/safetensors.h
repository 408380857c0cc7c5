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

/// Converts F64, F16 and BF16 to float. Leaves out integer and boolean tensors, such as PyTorch's counters.
TensorFile read_safetensors(const std::filesystem::path& path);

/// The same from a file's bytes. `source` names them in errors.
TensorFile parse_safetensors(const std::string& bytes, const std::string& source);

/// The bytes that `write_safetensors` writes.
std::string to_safetensors(const TensorFile& contents);

/// Writes F32, atomically.
void write_safetensors(const std::filesystem::path& path, const TensorFile& contents);

}  // namespace whorl::io
