// Converting a variable between Whorl's channels-last order and PyTorch's order in files, and those files' version.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/parameters.h>

namespace whorl::nn {

/// Returns the variable's values in PyTorch's order.
io::StoredTensor to_stored(const Variable& variable);

/// Loads the file's tensor `name` into the variable. Refuses a tensor that is missing, has another shape or is not
/// finite. `source` names the file in errors.
void assign_stored(const Variable& variable, const io::TensorFile& file, const std::string& name,
                   const std::string& source);

/// Refuses a file in a newer format. A file from PyTorch has no version, and passes.
void check_format_version(const io::TensorFile& file, const std::string& source);
/// Adds this Whorl's format version to the metadata.
void stamp_format_version(io::TensorFile& file);

}  // namespace whorl::nn
