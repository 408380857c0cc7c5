#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/registry.h>
#include <whorl/workflows/runs/model_options.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

std::vector<nn::ModelOption> options_of_model(const std::string& name) {
  const nn::ModelKind* kind = nn::find_model(name);
  return kind != nullptr ? kind->options : std::vector<nn::ModelOption>();
}

bool model_takes(const std::string& model, const std::string& option) {
  return std::ranges::count(options_of_model(model), option, &nn::ModelOption::name) > 0;
}

/// Gives each registered option a flag, or adds to the help of the flag that has its name.
void add_registered_options(TrainOptions::Model& model, std::vector<Option>& options) {
  constexpr Limits<double> any_number{-1e30, 1e30};
  for (const nn::ModelKind& kind : nn::model_kinds()) {
    for (const auto& [name, value, help, in_volumes] : kind.options) {
      const std::string text = fmt::format("For {}: {}. Default: {}{}", kind.name, help, value,
                                           in_volumes ? fmt::format(", or {} in volumes", *in_volumes) : "");
      if (const auto known = std::ranges::find(options, name, &Option::name); known != options.end()) {
        known->help += ". " + text;
      } else {
        options.push_back(number(name, "X", model.options[name], any_number, text).must_match());
      }
    }
  }
}

}  // namespace

// The starting weights are compared by their fingerprint, so their path is free.
OptionGroup model_options(TrainOptions::Model& model) {
  Words models;
  for (const nn::ModelKind& kind : nn::model_kinds()) models.push_back(kind.name);
  models.insert(models.end(), {"unet", "layers"});
  OptionGroup group{
      "Model",
      {choice("model", model.name, models,
              "Default: cae to autoencode, mlp on a latent of one cell, and otherwise unet")
           .must_match(),
       number("width", "C", model.width, Limits<Index>{1, 1024}, "For unet: its channels at full size. Default: 16")
           .must_match(),
       number("depth", "D", model.depth, Limits<Index>{0, 10}, "How often it halves the field. Default: 2")
           .must_match(),
       names("layers", "LAYER...", model.layers, "A model of your own, as in 'conv 32 silu' 'conv out'").must_match(),
       number("ratio", "R", model.ratio, Limits<double>{1, 1e6},
              "Field values for each latent value, at least; for cae. Default: 16")
           .must_match(),
       number("latent-size", "K", model.latent_size, Limits<Index>{1, 1 << 20},
              "Instead: a dense bottleneck of K values for a whole sample, as for a reduced-order model")
           .must_match(),
       number("target-vrmse", "V", model.target_vrmse, vrmse_limits,
              "Instead: train for the fewest bytes at about this error")
           .must_match()
           .not_searchable(),
       toggle("network-only", model.network_only,
              "For cae: keep to the network, even where a refined POD validates better"),
       path("init", "FILE", model.init, "Start from these safetensors weights"),
       choice("norm-stats", model.norm_stats, {"global", "local"},
              "Batch norm measures all ranks' samples, or each rank's")
           .may_change()}};
  add_registered_options(model, group.options);
  return group;
}

void resolve_model_options(TrainOptions::Model& model, int dimensions) {
  const std::string& name = model.name;
  require(
      name == "unet" || ((!model.width || model_takes(name, "width")) && (!model.depth || model_takes(name, "depth"))),
      "{} and {} are for {} unet and its like, not {}.", "width"_option, "depth"_option, "model"_option, name);
  require(name == "cae" || !model.ratio || model_takes(name, "ratio"), "{} is for {} cae. The ratio of {} is fixed.",
          "ratio"_option, "model"_option, name);
  require(name == "cae" || !model.latent_size || model_takes(name, "latent-size"), "{} is for {} cae, not {}.",
          "latent-size"_option, "model"_option, name);
  require(name == "cae" || !model.target_vrmse, "{} is for {} cae, not {}.", "target-vrmse"_option, "model"_option,
          name);
  for (const auto& [option, value] : model.options)
    require(!value || model_takes(name, option), "{} is not an option of {} {}.", OptionName{option}, "model"_option,
            name);

  if (name == "cae" && !model.latent_size && !model.target_vrmse) model.ratio = model.ratio.value_or(16);
  if (name == "unet") model.width = model.width.value_or(nn::usual_unet_width);
  if (name == "unet") model.depth = model.depth.value_or(nn::usual_unet_depth);
  const OptionGroup group = model_options(model);
  for (const nn::ModelOption& own : options_of_model(name)) {
    const Option& option = *std::ranges::find(group.options, own.name, &Option::name);
    if (!is_given(option.get())) option.set({fmt::to_string(own.default_for(dimensions))});
  }
}

std::map<std::string, double> given_model_options(TrainOptions::Model model) {
  std::map<std::string, double> numbers;
  for (const Option& option : model_options(model).options) {
    const Option::Value value = option.get();
    if (const auto* whole = std::get_if<Index>(&value)) numbers[option.name] = static_cast<double>(*whole);
    if (const auto* real = std::get_if<double>(&value)) numbers[option.name] = *real;
  }
  return numbers;
}

}  // namespace whorl::workflows
