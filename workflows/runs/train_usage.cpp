#include <whorl/core/check.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/runs/optimizers.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/train_usage.h>

#include <algorithm>
#include <set>

namespace whorl::workflows {
namespace {

constexpr Limits<Index> one_or_more{1, 1'000'000'000};
constexpr Limits<Index> zero_or_more{0, 1'000'000'000};
constexpr Limits<double> zero_to_a_million{0, 1e6};
constexpr Limits<double> zero_to_one{0, 1};

/// A continued run's data is compared by its fingerprint, so the options that select it are free.
OptionGroup sample_options(io::Selection& data, TrainOptions::Samples& samples) {
  OptionGroup group = data_options(data);
  group.options.insert(
      group.options.end(),
      {choice("normalize", samples.normalize, {"standard", "minmax", "profile", "none", "init"},
              "profile also removes the mean flow along the axes that are not periodic, and init "
              "keeps the normalisation of the starting weights. Default: init if they have one for "
              "these channels and units, else standard, or minmax for ai4hpc-3d")
           .must_match(),
       stats_samples_option(samples.stats_samples),
       number("validation", "FRACTION", samples.validation, zero_to_one,
              "Hold out the last samples, in whole snapshots. Default: 0.1, if there are 10")
           .kept_if(samples.val_data.empty())
           .not_searchable(),
       choice("validation-by", samples.validation_by, {"sample", "file", "folder", "parameter"},
              "Hold out whole files, folders or values of the parameters, as near to that fraction as may be")
           .not_searchable(),
       paths("val-data", samples.val_data, "Validate on these files instead").not_searchable(),
       periodic_option(samples.periodic).must_match(),
       text("symmetric", "z", samples.symmetric,
            "The space axes along which a mirror image of the flow is as likely as itself")
           .may_change()});
  return group;
}

OptionGroup length_options(TrainOptions::Length& length) {
  return {"Length",
          {number("steps", "N", length.steps, zero_or_more, "The run's total").may_change().not_searchable(),
           number("epochs", "N", length.epochs, zero_or_more,
                  "The same, in passes over the data. Default: 10, or enough for 2000 steps; fewer on large fields")
               .may_change()
               .not_searchable(),
           number("time-budget", "SECONDS", length.time_budget, Limits<double>{1e-3, 1e9},
                  "The same, in time; such a run cannot be repeated exactly")
               .may_change()
               .not_searchable()}};
}

OptionGroup batch_options(TrainOptions::Batch& batch) {
  return {"Batch",
          {number("batch", "N", batch.size, one_or_more,
                  "Samples in a step, over all ranks. Default: by their size and the device")
               .kept(),
           number("batch-per-rank", "N", batch.batch_per_rank, one_or_more, "The same, for each rank"),
           sizes("crop", "64,64,64", batch.crop,
                 "Train on boxes of this size, placed at random. Default: whole fields, unless they are large")
               .kept(),
           number("crops-per-sample", "N", batch.crops_per_sample, one_or_more,
                  "In an epoch. Default: 1, or with the default crop enough to cover a sample")
               .kept(),
           toggle("no-shuffle", batch.no_shuffle, "Take the samples in their stored order").may_change(),
           names("augment", "none|shift,roll,reflect", batch.augment,
                 fmt::format("Move samples against the model's patches, move them only round {} axes, mirror them "
                             "along {} ones. Default: what suits the data",
                             "periodic"_option, "symmetric"_option))
               .may_change(),
           number("seed", "N", batch.seed, Limits<Index>{}, "Decides the starting weights, the order and the crops")
               .must_match()}};
}

OptionGroup optimizer_options(TrainOptions::Optimizer& optimizer, const TrainOptions::Batch& batch) {
  const bool has_same_rate = !batch.size && !batch.batch_per_rank && !optimizer.lr;
  return {
      "Optimiser",
      {choice("optimizer", optimizer.name, optimizer_names(),
              "The update rule. Default: muon for next-step, adamw for other surrogates and for bytes, and else adam")
           .must_match(),
       number("lr", "RATE", optimizer.lr, zero_to_a_million,
              "The highest learning rate. Default: 0.002; 0.0002 for aeflow" + describe_default_rates())
           .may_change(),
       number(
           "base-batch", "N", optimizer.base_batch, one_or_more,
           fmt::format("The batch that {} suits. The rate is scaled from it, and the warm-up is longer", "lr"_option))
           .kept_if(has_same_rate),
       number("momentum", "M", optimizer.momentum, zero_to_one, "For the two sgds. Default: 0.9").may_change(),
       number("weight-decay", "D", optimizer.weight_decay, zero_to_a_million,
              "Default: 0; for adamw 0.01, or for surrogates and for bytes up to 0.5, the less data the more")
           .may_change(),
       number("clip", "NORM", optimizer.clip, zero_to_a_million,
              "The longest that the gradient may be; 0 for no limit. Default: 1, or 0.05 for cae")
           .may_change(),
       choice("schedule", optimizer.schedule, {"constant", "cosine", "exponential"}, "How the rate falls over the run")
           .may_change(),
       number("warmup", "STEPS", optimizer.warmup, zero_or_more,
              "In which the rate rises. Default: a twentieth of the run, up to 100")
           .kept(),
       choice("loss", optimizer.loss, {"mse", "huber"},
              "Huber shrugs off outliers. Default: huber for cae and surrogates, otherwise mse")
           .may_change(),
       number("gradient-weight", "W", optimizer.gradient_weight, zero_to_a_million,
              "Adds the same loss on the error's gradient")
           .may_change(),
       number("divergence-weight", "W", optimizer.divergence_weight, zero_to_a_million,
              "And on the divergence of the velocity's error")
           .may_change()}};
}

OptionGroup training_machine_options(TrainOptions& options) {
  OptionGroup group = options.machine.options();
  group.options.push_back(number("keep-on-gpu", "GIB", options.samples.keep_on_gpu, zero_to_a_million,
                                 "Data up to this size stays there once read. Default: an eighth of its memory"));
  group.identifies_search = false;
  return group;
}

OptionGroup record_options(TrainOptions::Records& records) {
  return {
      .title = "Records",
      .options =
          {path("out", "RUN", records.out, "The run's folder. A run that is there is continued").not_searchable(),
           number("checkpoint-every", "STEPS", records.checkpoint_every, one_or_more,
                  "And every five minutes, and at the end"),
           number("log-every", "STEPS", records.log_every, one_or_more,
                  "Default: 10, or 1 in a run of up to 100 steps"),
           number("max-time", "SECONDS", records.max_time, Limits<double>{0, 1e9},
                  "Save and pause after so long. The same command goes on")
               .not_recorded(),
           number("pause-at", "FRACTION", records.pause_at, zero_to_one,
                  "Pause at this share of the run, and note the validation VRMSE in status.json")
               .not_recorded(),
           toggle("profile", records.profile, "Time the first 20 steps by layer and op, and write profile.trace.json")
               .not_recorded(),
           toggle("no-report", records.no_report, "Do not end by writing report.html").not_recorded(),
           toggle("overwrite", records.overwrite,
                  fmt::format("Replace the run in {} instead of continuing it", "out"_option))
               .not_recorded()},
      .identifies_search = false};
}

std::vector<OptionGroup> training_groups(TrainOptions& options, bool with_online) {
  std::vector<OptionGroup> groups{sample_options(options.data, options.samples),
                                  task_options(options.task),
                                  model_options(options.model),
                                  length_options(options.length),
                                  batch_options(options.batch),
                                  optimizer_options(options.optimizer, options.batch),
                                  training_machine_options(options),
                                  options.step.options(),
                                  record_options(options.records)};
  if (with_online) groups.insert(groups.begin() + 1, online_options(options.online));
  std::set<std::string> names;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options)
      require(names.insert(option.name).second,
              "A registered model has the option '{}', which is one of training's own. Rename it.", option.name);
  }
  return groups;
}

}  // namespace

OptionGroup task_options(TrainOptions::Task& task) {
  Words known;
  for (const Task* each : all_tasks()) known.push_back(each->traits.name);
  return {
      "Task",
      {choice("task", task.name, known, "What the model is to give").must_match().not_searchable(),
       number("history", "H", task.history, Limits<Index>{1, 256}, "For next-step: the frames that go in. Default: 1")
           .must_match(),
       number("stride", "S", task.stride, one_or_more, "Stored time steps from one frame to the next. Default: 1")
           .must_match()
           .not_searchable(),
       number("unroll", "K", task.unroll, Limits<Index>{1, 256},
              "Train through so many of the model's own steps. Default: 16, or 8 for fno and vit")
           .kept(),
       number("unroll-from", "FRACTION", task.unroll_from, zero_to_one,
              fmt::format("Train on single steps for this share of the run first. Default: 0.3, 0.5 for fno and vit, "
                          "or 0 if {} is given",
                          "unroll"_option))
           .kept_if(!task.unroll),
       number("backprop", "K", task.backprop, Limits<Index>{1, 256},
              fmt::format("Only the first and the last K of those steps have a loss. Default: 3, or all in a latent, "
                          "for fno and vit, or if {} is given",
                          "unroll"_option))
           .kept_if(!task.unroll),
       number("input-noise", "SIGMA", task.input_noise, zero_to_one,
              "The most noise on the frames that go in, in normalised units. Default: 0.05, or 0 in a latent or with "
              "no normalisation")
           .kept(),
       path("latent-of", "RUN", task.latent_of, "Step in the latent of this autoencoder").not_searchable(),
       number("filter-sigma", "CELLS", task.filter_sigma, Limits<double>{0.2, 32},
              "For defilter: the Gaussian's standard deviation. Default: 2")
           .must_match()
           .not_searchable(),
       names("targets", "drag,lift", task.targets, "For regress: the data sets that hold each sample's numbers")
           .must_match()
           .not_searchable(),
       names("parameters", "Re,Ma", task.parameters,
             "Data sets or attributes that condition the model, with a number for each file, trajectory or sample")
           .must_match()
           .not_searchable(),
       names("inputs", "mask,force", task.inputs, "Fields that a surrogate sees and does not predict")
           .must_match()
           .not_searchable(),
       toggle("divergence-free", task.divergence_free,
              "Project the predicted velocity of a periodic flow so that it has no divergence")
           .must_match(),
       number("nudge-spectrum", "RATE", task.nudge_spectrum, zero_to_one,
              "In each step, move a periodic flow's spectrum this share of the way to the training data's")
           .must_match()}};
}

OptionGroup online_options(TrainOptions::Online& online) {
  OptionGroup group{
      "Online",
      {toggle("online", online.enabled,
              fmt::format("Train on the tensors that solvers send to a store, instead of {}. {} is then that of a "
                          "tensor, czyx by default, and {} names its channels",
                          "data"_option, "axes"_option, "fields"_option)),
       text("keys", "GLOB", online.keys, "The keys that hold samples. Default: all"),
       number("reservoir", "MIB", online.reservoir, Limits<double>{1e-3, 1e7},
              "For the samples that batches are drawn from, on each rank. Default: 1024, or less if memory is short"),
       number("first-samples", "N", online.first_samples, one_or_more,
              "Wait for so many. They give the normalisation and the validation data. Default: 20"),
       number("reuse", "TIMES", online.reuse, Limits<double>{1, 1e9},
              "Wait for the solvers rather than draw each sample more often than this, on average. Default: 50 while "
              "one is sending"),
       toggle("back-pressure", online.back_pressure, "Ask the solvers to wait rather than lose a sample unseen"),
       number("patience", "SECONDS", online.patience, Limits<double>{0, 1e9},
              "Stop waiting for samples when no solver has been connected for so long. Default: 120")}};
  std::ranges::move(online.store.options(), std::back_inserter(group.options));
  return group;
}

Usage train_usage(TrainOptions& options) {
  return {.groups = training_groups(options, /*with_online=*/true),
          .required = {"data", "out"},
          .alternatives = {{"data", "online"},
                           {"steps", "epochs", "time-budget"},
                           {"batch", "batch-per-rank"},
                           {"validation", "val-data"},
                           {"ratio", "latent-size", "target-vrmse"}},
          .takes_case_file = true};
}

Usage recorded_usage(TrainOptions& options) {
  Usage usage{.groups = training_groups(options, options.online.enabled)};
  for (OptionGroup& group : usage.groups) {
    std::erase_if(group.options,
                  [](const Option& option) { return option.on_continue == Option::OnContinue::not_recorded; });
  }
  return usage;
}

std::string to_case_file(TrainOptions options) { return to_case_file(recorded_usage(options).groups); }

TrainOptions read_train_options(const std::string& case_file) {
  TrainOptions options;
  const Usage usage = train_usage(options);
  assign(read_case_file(case_file, usage), usage, case_file);
  return options;
}

void check_train_options(TrainOptions options) {
  require(options.online.enabled || !options.data.paths.empty(), "whorl train needs {} or {}.", "data"_option,
          "online"_option);
  const Usage usage = train_usage(options);
  check(usage);

  // An option that has a fixed default is never filled in later.
  TrainOptions defaults;
  const Usage default_usage = train_usage(defaults);
  const std::vector<const Option*> default_options = default_usage.options();
  for (std::size_t i = 0; const Option* option : usage.options()) {
    const bool has_default = is_given(default_options[i++]->get());
    require(!has_default || is_given(option->get()), "{} cannot be empty.", OptionName{option->name});
  }
}

}  // namespace whorl::workflows
