// Saving and loading weights as safetensors files, with PyTorch's names and axis order.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/module.h>

#include <filesystem>

namespace whorl::nn {

/// Returns the model's parameters and running statistics, as PyTorch's `state_dict` does.
io::TensorFile export_weights(const Module& model);

/// Loads the tensors into the model. They must be exactly the model's, and finite. `source` names the file in errors.
void import_weights(Module& model, const io::TensorFile& file, const std::string& source);

/// These do the same with a file on disk. The model must be initialised.
void save(const std::filesystem::path& path, const Module& model);
void load(const std::filesystem::path& path, Module& model);

}  // namespace whorl::nn
