// A training run's options with every default filled in, and what follows from them.
#pragma once

#include <whorl/io/loading/task_spec.h>
#include <whorl/io/select/geometry.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/models/registry.h>
#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// A copy of the caller's options, which `resolve` completes. The other functions need a resolved plan. Their
/// parameter `all` is the data before the validation samples are split off.
struct TrainPlan : TrainOptions {
  explicit TrainPlan(const TrainOptions& options) : TrainOptions(options) {}

  /// Fills in every default, and refuses options that do not go together or do not suit the data.
  void resolve(const io::Dataset& all, const dist::Group& group);

  /// Returns how files other than the training data are read by default. A stream's axes do not apply to them.
  io::Selection file_reading() const;
  /// Returns the number of samples that are not held out.
  Index training_samples(const io::Dataset& all) const;
  /// Returns the number of input and target pairs that the task makes of the training samples.
  Index training_examples(const io::Dataset& all) const;
  /// Returns the number of examples in an epoch, which may hold several crops of each.
  Index epoch_size(const io::Dataset& all) const { return training_examples(all) * batch.crops_per_sample.value_or(1); }
  bool has_length() const { return length.steps || length.epochs || length.time_budget; }
  bool has_gpu() const;
  /// Returns the registered model, or the defaults for a stack of layers.
  nn::ModelKind model_kind() const;
  /// Returns the value of the option `normalize` that the model has without starting weights.
  std::string usual_normalize() const { return model_kind().normalize; }
  /// Returns whether normalised values count standard deviations, or may do so.
  bool is_standardized() const { return samples.normalize != "minmax" && samples.normalize != "none"; }
  /// Returns whether the defaults are Whorl's own, such as a Huber loss, and not those of a published model.
  bool has_own_recipe() const { return model.name == "cae" || !task_spec.target_is_input(); }
  /// Returns whether the model takes each sample whole.
  bool takes_whole_fields() const {
    return task_spec.has_numeric_targets() || model.latent_size || model_kind().takes_whole_fields || autoencoder ||
           task.divergence_free || task.nudge_spectrum > 0;
  }
  /// Returns whether the loss has terms for spatial derivatives.
  bool has_flow_terms() const { return optimizer.gradient_weight > 0 || optimizer.divergence_weight > 0; }
  std::optional<Extent> crop_extent() const;
  /// `how` is "shift", "roll" or "reflect".
  bool augments(const std::string& how) const;
  io::Geometry geometry(const io::Dataset& all) const {
    return io::Geometry::of(all, samples.periodic, samples.symmetric);
  }
  /// Returns the periodic axes that a training sample still spans once it is cropped.
  io::AxisSet wrapping_axes(const io::Dataset& all) const;
  nn::Architecture architecture(const io::Dataset& all) const;
  /// Returns how the loader pairs the samples.
  io::TaskSpec pairing() const {
    return rate_design && rate_design->sees_previous ? io::TaskSpec{.in_time = true} : task_spec;
  }
  /// Returns the peak learning rate, scaled from the base batch to the actual one.
  double peak_rate() const;

  io::TaskSpec task_spec;  ///< The task that the options in `task` describe.
  /// What the data decides about a model that is trained for bytes.
  struct RateDesign {
    double ratio = 1;
    bool sees_previous = false;  ///< Whether the frame before is a context. Batches then hold pairs of frames.
  };
  std::optional<RateDesign> rate_design;
  std::shared_ptr<const nn::TrainedModel> autoencoder;  ///< Of `latent_of`, without its weights.
  /// That of the weights which the run goes on from, if they say what it is.
  std::optional<nn::Architecture> earlier_architecture;
  bool is_continued = false;
  /// A continued online run validates on the samples that it has kept, and trains on all new ones.
  bool has_kept_validation = false;
  /// The validation samples begin wherever their fraction says, as in a run that version 1 of the formats started.
  bool divides_snapshots = false;
};

}  // namespace whorl::workflows
