#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/workflows/runs/init_normalization.h>
#include <whorl/workflows/runs/latent_of.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

/// Returns nothing for bare weights, such as PyTorch's.
std::optional<nn::TrainedModel> starting_model(const TrainPlan& plan) {
  const std::string file = plan.autoencoder ? autoencoder_file(plan) : plan.model.init;
  if (file.empty()) return std::nullopt;
  const auto metadata = io::read_safetensors(file).metadata;
  if (!metadata.contains("architecture") || !metadata.contains("normalization")) return std::nullopt;
  return nn::model_from_metadata(metadata, file);
}

/// The channels of an unnamed stream, or of a single .npy file, are known only by their number.
bool has_channels_of(const nn::TrainedModel& model, const TrainPlan& plan, const io::Dataset& data) {
  const bool are_unnamed = plan.online.enabled
                               ? plan.data.fields.empty()
                               : data.file_of(0).ends_with(".npy") && data.selection().fields.size() == 1;
  return are_unnamed ? model.channels.size() == data.channels().size() : model.channels == data.channels();
}

bool profile_fits(const io::Normalization& normalization, const io::Dataset& data) {
  return std::ranges::all_of(data.blocks(), [&](const io::detail::Block& block) {
    return std::ranges::equal(normalization.profile_size, block.extent,
                              [](Index profile, Index field) { return profile == 1 || profile == field; });
  });
}

}  // namespace

std::optional<nn::Architecture> starting_architecture(const TrainPlan& plan) {
  const std::optional<nn::TrainedModel> model = plan.model.init.empty() ? std::nullopt : starting_model(plan);
  return model ? std::optional(model->network->architecture()) : std::nullopt;
}

std::string normalize_for_init(const TrainPlan& plan, const io::Dataset& all) {
  const std::optional<nn::TrainedModel> model = starting_model(plan);
  if (!model || !has_channels_of(*model, plan, all)) return "";
  if (model->normalization.scale.empty()) return "none";
  if (!model->normalization.profile.empty() && plan.task_spec.filters_input()) return "";
  return profile_fits(model->normalization, all) ? "init" : "profile";
}

io::Normalization normalization_of_init(const TrainPlan& plan, const io::Dataset& data) {
  const std::optional<nn::TrainedModel> model = starting_model(plan);
  if (!model || model->normalization.scale.size() != data.channels().size()) {
    fail<InputError>("{} init needs {}, with a model that has a normalisation for as many channels as the data.",
                     "normalize"_option, "init"_option);
  }
  const io::Normalization& normalization = model->normalization;
  require(normalization.profile.empty() || (profile_fits(normalization, data) && !plan.task_spec.filters_input()),
          "The mean profile of {} does not suit this data or task. Choose another {}.", plan.model.init,
          "normalize"_option);
  return normalization;
}

io::TensorFile starting_weights(const TrainPlan& plan) {
  io::TensorFile weights = io::read_safetensors(plan.model.init);
  const bool keeps_units = plan.samples.normalize == "init" || plan.samples.normalize == "none";
  if (!keeps_units || !plan.task_spec.has_numeric_targets()) return weights;
  const std::optional<nn::TrainedModel> model = starting_model(plan);
  if (!model || model->network->architecture().task.targets != plan.task_spec.targets) return weights;
  const io::Normalization& before = model->network->architecture().task.target_normalization;
  const io::Normalization& now = plan.task_spec.target_normalization;
  for (auto& [name, tensor] : weights.tensors) {
    if (!name.starts_with("from_") || name.ends_with(".centre")) continue;
    for (std::size_t i = 0; i < tensor.values.size(); ++i) {
      const std::size_t target = i * now.scale.size() / tensor.values.size();
      const double shift = name == "from_mean.bias" ? before.offset.at(target) - now.offset[target] : 0;
      tensor.values[i] = static_cast<float>((tensor.values[i] * before.scale.at(target) + shift) / now.scale[target]);
    }
  }
  return weights;
}

void load_starting_weights(const TrainPlan& plan, nn::Network& network) {
  if (const auto* reduced = dynamic_cast<nn::LatentDynamics*>(&network)) {
    const std::string file = autoencoder_file(plan);
    nn::import_weights(reduced->autoencoder(), io::read_safetensors(file), file);
  }
  if (plan.model.init.empty()) return;
  // A run may add or drop a projection, and bare weights need no fit of statistics. Neither has learned weights.
  io::TensorFile weights = starting_weights(plan);
  std::erase_if(weights.tensors, [](const auto& named) { return named.first.starts_with("projection."); });
  for (const auto& [name, tensor] : nn::export_weights(network).tensors) {
    if (name.starts_with("projection.") || name.starts_with("from_statistics.")) weights.tensors.emplace(name, tensor);
  }
  nn::import_weights(network, weights, plan.model.init);
}

}  // namespace whorl::workflows
