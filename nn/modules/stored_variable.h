// One variable between Whorl's channels-last order and a file's.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/parameters.h>

namespace whorl::nn {

io::StoredTensor to_stored(const Variable& variable);

/// Refuses a tensor that is missing, has another shape or is not finite. `source` names the file in errors.
void assign_stored(const Variable& variable, const io::TensorFile& file, const std::string& name,
                   const std::string& source);

/// Refuses a file from a Whorl with a newer format. One from PyTorch has no version, and passes.
void check_format_version(const io::TensorFile& file, const std::string& source);
void stamp_format_version(io::TensorFile& file);

}  // namespace whorl::nn
