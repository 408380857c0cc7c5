#include <whorl/core/check.h>
#include <whorl/io/support/hash.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/modules/weights.h>

#include <bit>

namespace whorl::nn {

Autoencoder& TrainedModel::autoencoder() const {
  const Architecture& architecture = network->architecture();
  require(architecture.task.target_is_input(),
          "This model was trained for {} {}, and has no latent. whorl predict applies it.", "task"_option,
          architecture.task.name());
  require(architecture.has_latent(), "This model has no latent. Train {} cae, or {} with a latent among them.",
          "model"_option, "layers"_option);
  return dynamic_cast<Autoencoder&>(*network);
}

TrainedModel TrainedModel::load(const std::filesystem::path& file, Device device, Precision precision) {
  return from(io::read_safetensors(file), file, device, precision);
}

TrainedModel TrainedModel::from(const io::TensorFile& file, const std::string& source, Device device,
                                Precision precision) {
  check_format_version(file, source);
  TrainedModel model = model_from_metadata(file.metadata, source);
  model.network->initialize(device, {.precision = precision});
  import_weights(*model.network, file, source);
  model.network->set_training(false);
  return model;
}

io::TensorFile TrainedModel::to_tensors() const {
  io::TensorFile stored = export_weights(*network);
  stored.metadata.merge(metadata());
  return stored;
}

void TrainedModel::save(const std::filesystem::path& file) const { io::write_safetensors(file, to_tensors()); }

void TrainedModel::require_fingerprint(const std::string& stored, const std::string& file) const {
  require(stored == fingerprint(),
          "{} was encoded by another model, or by this run before it was trained further. Decode it with that model.",
          file);
}

// Latent files store this, so it hashes values and not the text of today's metadata.
std::string TrainedModel::fingerprint() const {
  io::Hash hash;
  hash.add(network->architecture().model);
  for (const double offset : normalization.offset) hash.add(std::bit_cast<std::uint64_t>(offset));
  for (const double scale : normalization.scale) hash.add(std::bit_cast<std::uint64_t>(scale));
  hash.add(normalization.profile);
  for (const bool wraps : network->architecture().periodic) hash.add(wraps ? 1 : 0);
  for (const std::string& layer : network->architecture().layers) hash.add(layer);
  for (const auto& [name, tensor] : export_weights(*network).tensors) {
    hash.add(name);
    hash.add(tensor.values);
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace whorl::nn
