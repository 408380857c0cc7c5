#include <fmt/ranges.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/nn/models/models.h>

#include <algorithm>

namespace whorl::nn {
namespace {

std::vector<ModelKind>& registered_kinds() {
  static std::vector<ModelKind> kinds = [] {
    std::vector built_in{cae(), ai4hpc(), ai4hpc_3d(), aeflow(), fno(), convnext(), vit(), mlp()};
    for (ModelKind& kind : built_in) kind.is_built_in = true;
    return built_in;
  }();
  return kinds;
}

bool is_stack(const std::string& name) { return name == "unet" || name == "layers"; }

bool is_plain_name(const std::string& name) {
  return !name.empty() && name[0] != '-' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

std::vector<std::string> names_of_models(bool only_autoencoders) {
  std::vector<std::string> names;
  for (const ModelKind& kind : model_kinds()) {
    if (kind.is_autoencoder || !only_autoencoders) names.push_back(kind.name);
  }
  return names;
}

/// Ratios and archives trust the architecture's sizes, so a dry run compares them with what the model computes.
void check_design(const Architecture& own, const Shape& field) {
  require(std::ranges::min(own.stride) > 0 && own.latent_channels > 0,
          "The `design` of {} must set a positive stride and latent_channels.", own.model);
  constexpr Index enough_cells = 128;
  const Extent part = each_axis([&](int axis) {
    return std::min(field.space()[axis], divide_up(enough_cells, own.stride[axis]) * own.stride[axis]);
  });
  const Shape shape = Shape::of(1, own.is_dense() ? field.space() : part, field.c);
  const std::unique_ptr<Autoencoder> model = Autoencoder::create(own);
  model->initialize(Device::cpu());
  model->set_training(false);
  const NoGradient no_gradient;
  const DryRun dry_run;
  const Tensor latent = model->encode(Tensor::empty(shape));
  require(latent.shape() == own.latent_shape(shape),
          "{} encodes a field of {} as {}, but the stride and latent_channels that its `design` sets give {}.",
          own.model, shape, latent.shape(), own.latent_shape(shape));
  const Shape restored = model->decode(latent, shape.space()).shape();
  require(restored == shape, "{} decodes a field of {} as {}.", own.model, shape, restored);
}

}  // namespace

void register_model(ModelKind kind) {
  require(is_plain_name(kind.name), "register_model: the name '{}' may have only small letters, digits and dashes.",
          kind.name);
  require(find_model(kind.name) == nullptr && !is_stack(kind.name), "register_model: there is already a model '{}'.",
          kind.name);
  require(kind.create && (kind.design || !kind.is_autoencoder),
          "register_model: {} needs a class, and an autoencoder also a `design`.", kind.name);
  for (const ModelOption& option : kind.options)
    require(is_plain_name(option.name),
            "register_model: the option '{}' may have only small letters, digits and dashes.", option.name);
  registered_kinds().push_back(std::move(kind));
}

const std::vector<ModelKind>& model_kinds() { return registered_kinds(); }

const ModelKind* find_model(const std::string& name) {
  const auto found = std::ranges::find(model_kinds(), name, &ModelKind::name);
  return found != model_kinds().end() ? &*found : nullptr;
}

void require_model(const std::string& name, const std::string& source) {
  require(is_stack(name) || find_model(name) != nullptr,
          "{} needs the model '{}', which this program lacks. Use the program that registers it. This one has {}, unet "
          "and layers.",
          source, name, fmt::join(names_of_models(/*only_autoencoders=*/false), ", "));
}

std::vector<std::string> autoencoder_names() { return names_of_models(/*only_autoencoders=*/true); }

Architecture design_model(const std::string& name, int dimensions, const Shape& field, const DesignGoals& goals,
                          const io::TaskSpec& task, const std::map<std::string, double>& options) {
  const ModelKind* kind = find_model(name);
  require(kind != nullptr, "There is no model '{}'. Choose from {}.", name, fmt::join(autoencoder_names(), ", "));
  require(kind->dimensions == 0 || kind->dimensions == dimensions,
          "The model {} needs {} space axes, but the fields have {}. Use {} cae, which takes any{}.", name,
          kind->dimensions, dimensions, "model"_option,
          dimensions > kind->dimensions ? fmt::format(", or mark an axis as samples with n in {}", "axes"_option) : "");
  Architecture architecture{.model = name, .dimensions = dimensions, .channels = field.c, .task = task};
  architecture.task.horizon = 1;
  for (const ModelOption& option : kind->options)
    architecture.options[option.name] =
        options.contains(option.name) ? options.at(option.name) : option.default_for(dimensions);
  if (kind->has_backbone && task.has_numeric_targets())
    std::tie(architecture.dense_field, architecture.fits_statistics) = std::pair(field.space(), true);
  if (kind->design) kind->design(architecture, field.space(), goals);
  if (kind->is_autoencoder && !kind->is_built_in) check_design(architecture, field);
  return architecture;
}

Architecture design_autoencoder(const std::string& model, int dimensions, const Shape& field,
                                const DesignGoals& goals) {
  return design_model(model, dimensions, field, goals);
}

ReceptiveField receptive_field_of(const Architecture& architecture) {
  const ModelKind* kind = find_model(architecture.model);
  return architecture.is_dense() || kind == nullptr ? ReceptiveField() : kind->receptive_field;
}

}  // namespace whorl::nn
