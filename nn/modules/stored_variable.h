// Converting a variable between Whorl's channels-last order and PyTorch's order in files.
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

}  // namespace whorl::nn
