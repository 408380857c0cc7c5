#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/receptive_field.h>

namespace whorl::nn {
namespace {

std::array<ModelKind, 4> kinds() { return {cae(), ai4hpc(), ai4hpc_3d(), aeflow()}; }

ModelKind kind_named(const std::string& name) {
  for (const ModelKind& kind : kinds()) {
    if (name == kind.name) return kind;
  }
  fail<InputError>("There is no model '{}'. Choose from {}.", name, fmt::join(autoencoder_names(), ", "));
}

}  // namespace

std::vector<std::string> autoencoder_names() {
  std::vector<std::string> names;
  for (const ModelKind& kind : kinds()) names.emplace_back(kind.name);
  return names;
}

Architecture design_autoencoder(const std::string& model, int dimensions, const Shape& field,
                                const DesignGoals& goals) {
  const ModelKind kind = kind_named(model);
  require(kind.dimensions == 0 || kind.dimensions == dimensions,
          "The model {} needs {} space axes, but the fields have {}. Use {} cae, which takes any{}.", model,
          kind.dimensions, dimensions, "model"_option,
          dimensions > kind.dimensions ? fmt::format(", or mark an axis as samples with n in {}", "axes"_option) : "");
  Architecture architecture{.model = model, .dimensions = dimensions, .channels = field.c};
  kind.design(architecture, field.space(), goals);
  return architecture;
}

ReceptiveField receptive_field_of(const Architecture& architecture) {
  return architecture.is_dense() || !architecture.layers.empty() ? ReceptiveField()
                                                                 : kind_named(architecture.model).receptive_field;
}

std::unique_ptr<Autoencoder> Autoencoder::create(const Architecture& architecture) {
  require(architecture.has_latent(), "Autoencoder: this {} has no latent. Use Network::create.", architecture.model);
  if (!architecture.layers.empty()) return stacked_autoencoder(architecture);
  return kind_named(architecture.model).create(architecture);
}

Tensor Autoencoder::pad_to_stride(const Tensor& field) const { return pad_to_multiple(field, architecture().stride); }

}  // namespace whorl::nn
