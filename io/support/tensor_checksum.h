// The version and the checksum in the metadata of each safetensors file that Whorl writes.
#pragma once

#include <whorl/core/error.h>
#include <whorl/io/support/safetensors.h>

namespace whorl::io::detail {

/// A file is sound as far as can be told, but a later Whorl wrote it.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

/// Returns the file's metadata with this Whorl's format version and the checksum of everything.
std::map<std::string, std::string> metadata_with_checksum(const TensorFile& file);

/// Refuses a file that is damaged or of a newer format, and then removes the checksum from its metadata. A file from
/// PyTorch and a model of version 1 have no checksum, and pass. `source` names the file in errors.
void verify_checksum(TensorFile& file, const std::string& source);

}  // namespace whorl::io::detail
