#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/runs/online_settings.h>

namespace whorl::workflows {

/// The flags of `whorl train`. What is empty at first has a default that depends on the data or on other flags.
struct TrainSettings {
  io::Selection data;
  std::string normalize;
  std::optional<Index> stats_samples;
  std::optional<double> validation;
  std::string validation_by = "sample";
  Words val_data;
  std::string periodic;
  std::string symmetric;
  OnlineSettings online;

  std::string task_name = "autoencode";
  std::optional<Index> history;
  std::optional<Index> stride;
  std::optional<Index> unroll;
  std::optional<double> filter_sigma;
  Words targets;
  io::Task task;  ///< All of those, once resolved.

  std::string model;
  std::optional<Index> width;
  std::optional<Index> depth;
  Words layers;
  std::optional<double> ratio;
  std::optional<Index> latent_size;
  std::string init;
  std::string norm_stats = "global";

  std::optional<Index> steps;
  std::optional<Index> epochs;
  std::optional<double> time_budget;

  std::optional<Index> batch;
  std::optional<Index> batch_per_rank;
  std::vector<Index> crop;
  bool no_shuffle = false;
  Words augment;
  Index seed = 0;

  std::string optimizer;
  std::optional<double> lr;
  std::optional<Index> base_batch;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::optional<double> clip;
  std::string schedule = "cosine";
  std::optional<Index> warmup;
  std::string loss;
  double gradient_weight = 0;
  double divergence_weight = 0;

  Machine machine{.precision = "auto"};
  StepSettings step;
  std::optional<double> keep_on_gpu;

  std::string out;
  Index checkpoint_every = 1000;
  std::optional<Index> log_every;

  std::optional<double> max_time;
  std::optional<double> pause_at;
  bool overwrite = false;
  bool profile = false;
  bool no_report = false;

  /// The flags that a run records, which are all but `max_time`, `pause_at`, `overwrite`, `profile` and `no_report`.
  /// Those of `online` are among them only if it is enabled.
  std::vector<OptionGroup> recorded();
  Usage usage();

  /// Fills in every default, and refuses flags that do not go together or with the data.
  void resolve(const io::Dataset& all, const dist::Group& group);

  // Once resolved:
  /// How other files are read by default. A stream's axes say nothing about them.
  io::Selection file_reading() const;
  Index training_samples(const io::Dataset& all) const;
  Index training_examples(const io::Dataset& all) const;
  bool is_sgd() const { return optimizer.ends_with("sgd"); }
  /// Whether its defaults are Whorl's own, such as a Huber loss, and not those of a published model.
  bool has_own_recipe() const { return model == "cae" || task.kind != io::Task::Kind::autoencode; }
  /// Whether the loss has terms for derivatives.
  bool has_flow_terms() const { return gradient_weight > 0 || divergence_weight > 0; }
  std::optional<Extent> crop_extent() const;
  bool augments(const std::string& how) const;
  io::Geometry geometry(const io::Dataset& all) const { return io::Geometry::of(all, periodic, symmetric); }
  /// The periodic axes that a training sample spans, once it is cropped.
  io::AxisSet wrapping_axes(const io::Dataset& all) const;
  nn::Architecture architecture(const io::Dataset& all) const;
  /// `lr`, for this batch.
  double peak_rate() const;
};

}  // namespace whorl::workflows
