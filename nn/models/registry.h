// The models that a program knows by name. Its own are registered as the built-in ones are, and then work with every
// workflow, with the C interface, and with the command line of <whorl/cli.h>.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/receptive_field.h>

namespace whorl::nn {

/// A number that `whorl train` takes as a flag or a key, and that a model reads with `Architecture::option`.
struct ModelOption {
  std::string name;  ///< "ratio", "latent-size", "width" and "depth" take over the flags that exist.
  double value = 0;  ///< The default.
  std::string help;
  std::optional<double> in_volumes;  ///< The default for three space axes, if that is another.

  double default_for(int dimensions) const { return dimensions == 3 ? in_volumes.value_or(value) : value; }
};

/// How a next-step run trains for rollouts, unless it is told otherwise.
struct RolloutDefaults {
  Index unroll = 16;
  std::optional<Index> backprop = 3;
  double unroll_from = 0.3;

  /// For a model that soon drifts in phase. A gradient through only the last steps would train them to make up for it.
  static RolloutDefaults short_and_whole() { return {.unroll = 8, .backprop = std::nullopt, .unroll_from = 0.5}; }
};

struct ModelKind {
  std::string name;
  int dimensions = 0;  ///< The number of space axes that the model needs, or 0 for any.
  std::vector<ModelOption> options;
  /// Sets an autoencoder's `stride` and `latent_channels`, or calls `make_dense`. The rest is filled in by then.
  std::function<void(Architecture& architecture, const Extent& field, const DesignGoals& goals)> design;
  /// Without a receptive field, large fields are not cut into tiles.
  ReceptiveField receptive_field;
  double lr = 2e-3;                    ///< The default learning rate.
  std::string normalize = "standard";  ///< The default normalisation.
  bool takes_whole_fields = false;     ///< Whether crops would teach it something else than whole fields.
  double most_weight_decay = 0.5;      ///< The limit of a surrogate's default, which rises as the data gets less.
  RolloutDefaults rollouts;

  // `register_model<Model>` sets these:
  std::function<std::unique_ptr<Network>(const Architecture&)> create;
  bool is_autoencoder = true;
  bool has_backbone = false;
  bool is_built_in = false;  ///< For Whorl's own use.
};

/// Call this before any other thread uses Whorl.
void register_model(ModelKind kind);

/// Returns the kind with its class filled in, which is constructed from an `Architecture`.
template <std::derived_from<Network> Model>
ModelKind kind_of(ModelKind kind) {
  kind.create = [](const Architecture& architecture) { return std::make_unique<Model>(architecture); };
  kind.is_autoencoder = std::derived_from<Model, Autoencoder>;
  return kind;
}

/// An `Autoencoder` serves the task "autoencode". Any other `Network` serves the other tasks.
template <std::derived_from<Network> Model>
void register_model(ModelKind kind) {
  register_model(kind_of<Model>(std::move(kind)));
}

// For Whorl's own use:

const std::vector<ModelKind>& model_kinds();
/// Returns null for an unknown name, and for the models that are stacks of layers.
const ModelKind* find_model(const std::string& name);
/// Throws an InputError that names the model, unless this program has it. `source` is the file that asks for it.
void require_model(const std::string& name, const std::string& source);
/// Returns a registered model's architecture. `options` overrides the defaults of those that the model has.
Architecture design_model(const std::string& name, int dimensions, const Shape& field, const DesignGoals& goals,
                          const io::TaskSpec& task = {}, const std::map<std::string, double>& options = {});

}  // namespace whorl::nn
