#include <whorl/core/check.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/modules/weights.h>

#include <algorithm>

namespace whorl::nn {

io::TensorFile export_weights(const Module& model) {
  io::TensorFile file;
  for (const auto& [name, variable] : model.variables()) file.tensors[name] = to_stored(*variable);
  return file;
}

void import_weights(Module& model, const io::TensorFile& file, const std::string& source) {
  const auto variables = model.variables();
  for (const auto& stored : file.tensors) {
    // PyTorch's counters turn into floats when a whole state is converted.
    // The refined POD of a trained "cae" is no part of its network.
    const bool known = stored.first.ends_with("num_batches_tracked") || stored.first.starts_with("pod.") ||
                       std::ranges::any_of(variables, [&](const auto& named) { return named.first == stored.first; });
    require(known, "{} holds '{}', which the model does not have. Is it for another model?", source, stored.first);
  }
  for (const auto& [name, variable] : variables) assign_stored(*variable, file, name, source);
}

void save(const std::filesystem::path& path, const Module& model) {
  io::write_safetensors(path, export_weights(model));
}

void load(const std::filesystem::path& path, Module& model) { import_weights(model, io::read_safetensors(path), path); }

}  // namespace whorl::nn
