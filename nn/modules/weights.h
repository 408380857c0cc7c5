// Weights in safetensors files, with PyTorch's names and axis order.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/module.h>

#include <filesystem>

namespace whorl::nn {

/// The model's parameters and running statistics. The metadata holds the format version.
io::TensorFile export_weights(const Module& model);

/// The file must hold exactly the model's tensors, with finite values. `source` names it in errors.
void import_weights(Module& model, const io::TensorFile& file, const std::string& source);

void save(const std::filesystem::path& path, const Module& model);
void load(const std::filesystem::path& path, Module& model);

}  // namespace whorl::nn
