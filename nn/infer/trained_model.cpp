#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/limits.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/modules/weights.h>

#include <bit>

namespace whorl::nn {
namespace {

/// Latent files store this, so it hashes values and not the text of today's metadata. Version 1 used io::Hash.
template <class Hash>
std::string fingerprint_by(const TrainedModel& model, bool with_pod = true) {
  const Architecture& architecture = model.network->architecture();
  Hash hash;
  hash.add(architecture.model);
  for (const double offset : model.normalization.offset) hash.add(std::bit_cast<std::uint64_t>(offset));
  for (const double scale : model.normalization.scale) hash.add(std::bit_cast<std::uint64_t>(scale));
  hash.add(model.normalization.profile);
  for (const bool wraps : architecture.periodic) hash.add(wraps ? 1 : 0);
  for (const std::string& layer : architecture.layers) hash.add(layer);
  for (const auto& [name, value] : architecture.options) hash.add(fmt::format("{}={}", name, value));
  for (const io::Parameter& parameter : architecture.task.conditioning.parameters)
    hash.add(fmt::format("{} {} {}", parameter.name, parameter.lowest, parameter.highest));
  for (const auto& [name, tensor] : export_weights(*model.network).tensors) {
    if (!with_pod && name.starts_with("pod.")) continue;
    hash.add(name);
    hash.add(tensor.values);
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace

Autoencoder& TrainedModel::autoencoder() const {
  const Architecture& architecture = network->architecture();
  require(architecture.parts.empty(),
          "This is a reduced-order model, which whorl predict applies. To encode or decode, name the run of its "
          "autoencoder.");
  require(architecture.task.target_is_input(),
          "This model was trained for {} {}, and has no latent. whorl predict applies it.", "task"_option,
          architecture.task.name());
  require(architecture.has_latent(), "This model has no latent. Train {} cae, or {} with a latent among them.",
          "model"_option, "layers"_option);
  return dynamic_cast<Autoencoder&>(*network);
}

Index time_step_of(const io::Selection& selection) {
  const std::size_t time = selection.axes.find('t');
  if (time == std::string::npos) return 1;
  const std::string range = io::detail::ranges_of(selection.slice, selection.axes)[time];
  return io::detail::parse_range(range, io::limits::samples, selection.slice).step;
}

io::TaskSpec TrainedModel::task() const {
  io::TaskSpec task = network->architecture().task;
  task.stride *= application.time_step;
  for (const auto& [name, value] : application.parameters) task.conditioning.set(name, value);
  return task;
}

TrainedModel TrainedModel::load(const std::filesystem::path& file, Device device, Precision precision) {
  return from(io::read_safetensors(file), file, device, precision);
}

TrainedModel TrainedModel::from(const io::TensorFile& file, const std::string& source, Device device,
                                Precision precision) {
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
  require(stored == fingerprint() || stored == fingerprint_by<io::Hash>(*this),
          "{} was encoded by another model, or by this run before it was trained further. Decode it with that model.",
          file);
}

std::string TrainedModel::fingerprint() const { return fingerprint_by<io::Checksum>(*this); }

std::string TrainedModel::network_fingerprint() const {
  return fingerprint_by<io::Checksum>(*this, /*with_pod=*/false);
}

}  // namespace whorl::nn
