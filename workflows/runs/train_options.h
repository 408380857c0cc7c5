// The options of a training run, in groups. They are the flags of `whorl train`, whose help gives each default.
// An option that is left empty gets a default that suits the data and the other options.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/options/store_options.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

struct TrainOptions {
  /// How the samples are normalised and split, and what is known of their geometry.
  struct Samples {
    std::string normalize;                 ///< "standard", "minmax", "profile" or "none".
    std::optional<Index> stats_samples;    ///< The number of samples that the normalisation is measured on.
    std::optional<double> validation;      ///< The fraction of the samples, from the end, that is held out.
    std::string validation_by = "sample";  ///< "file", "folder" or "parameter" holds out only whole ones.
    std::vector<std::string> val_data;     ///< Files to validate on, instead of a fraction.
    std::string periodic;                  ///< The space axes along which the flow repeats, as in "xz".
    std::string symmetric;                 ///< The space axes along which a mirror image is as likely as the flow.
    std::optional<double> keep_on_gpu;     ///< Data of up to this many GiB stays on the GPU once it is read.
  };

  /// Training on samples that running solvers send to a store, instead of on files.
  struct Online {
    bool enabled = false;
    std::string keys;                    ///< A glob for the keys that hold samples.
    std::optional<double> reservoir;     ///< The MiB on each rank for the samples that batches are drawn from.
    std::optional<Index> first_samples;  ///< The samples to wait for, which give the normalisation and validation data.
    std::optional<double> reuse;         ///< Training waits rather than draw each sample more often than this.
    bool back_pressure = false;          ///< Solvers wait rather than have a sample dropped unseen.
    std::optional<double> patience;      ///< The seconds without a connected solver after which waiting ends.
    StoreSettings store;
    /// Called on the root with the store's address, once solvers can connect.
    std::function<void(const std::string&)> on_listening;
  };

  /// What the model is to predict.
  struct Task {
    std::string name = "autoencode";       ///< Or "next-step", "defilter" or "regress".
    std::optional<Index> history;          ///< For next-step: the frames in an input.
    std::optional<Index> stride;           ///< For next-step: the stored time steps from one frame to the next.
    std::optional<Index> unroll;           ///< For next-step: the model's own steps to train through.
    std::optional<double> filter_sigma;    ///< For defilter: the Gaussian's standard deviation, in cells.
    std::vector<std::string> targets;      ///< For regress: the data sets that hold each sample's numbers.
    std::vector<std::string> parameters;   ///< The data sets or attributes whose numbers condition the model.
    std::vector<std::string> inputs;       ///< The fields that a surrogate sees and does not predict.
    std::optional<double> unroll_from;     ///< For next-step: the share of the run that trains on single steps first.
    std::optional<Index> backprop;         ///< For next-step: the last steps of an unrolled window that get a gradient.
    std::optional<double> input_noise;     ///< For next-step: the most noise on an input, in normalised units.
    bool divergence_free = false;          ///< Projects a periodic velocity onto the fields without divergence.
    std::optional<double> nudge_spectrum;  ///< The rate at which a rollout is drawn to the training data's spectrum.
    std::string latent_of;  ///< For next-step: the run of an autoencoder, in whose latent the model steps.
  };

  struct Model {
    std::string
        name;  ///< "cae", "unet", "fno", "convnext", "vit", "layers", a published autoencoder or a registered model.
    std::optional<Index> width;          ///< For unet: the channels at full resolution.
    std::optional<Index> depth;          ///< For unet: how often the field is halved.
    std::vector<std::string> layers;     ///< A model of your own, as in {"conv 32 silu", "conv out"}.
    std::optional<double> ratio;         ///< For cae: the least number of field values for each latent value.
    std::optional<Index> latent_size;    ///< For cae, instead: the values in a dense bottleneck for a whole sample.
    std::optional<double> target_vrmse;  ///< For cae, instead: trains for the fewest bytes at about this error.
    bool network_only = false;           ///< For cae: never applies a refined POD in place of the network.
    std::string init;                    ///< A safetensors file of starting weights.
    std::string norm_stats = "global";   ///< Batch norm measures all ranks' samples, or with "local" each rank's.
    std::map<std::string, std::optional<double>> options;  ///< For a model that the program has registered.
  };

  /// The run's total length, including the steps of earlier calls. Set one at most.
  struct Length {
    std::optional<Index> steps;
    std::optional<Index> epochs;
    std::optional<double> time_budget;  ///< In seconds. Such a run cannot be repeated exactly.
  };

  struct Batch {
    std::optional<Index> size;            ///< The samples in a step, over all ranks.
    std::optional<Index> batch_per_rank;  ///< Instead: the samples in a step on each rank.
    std::vector<Index> crop;              ///< The size of random crops: one number, or one for each space axis.
    bool no_shuffle = false;
    std::vector<std::string> augment;       ///< {"none"}, or some of "shift", "roll" and "reflect".
    Index seed = 0;                         ///< Decides the starting weights, the order and the crops.
    std::optional<Index> crops_per_sample;  ///< How many crops an epoch takes from each sample.
  };

  /// The update rule, its schedule and the loss.
  struct Optimizer {
    std::string name;                 ///< "adam", "adamw", "sgd", "lamb" or "variance-sgd".
    std::optional<double> lr;         ///< The peak learning rate.
    std::optional<Index> base_batch;  ///< The batch size that `lr` suits. The rate is scaled to the actual size.
    std::optional<double> momentum;
    std::optional<double> weight_decay;
    std::optional<double> clip;       ///< The limit on the gradient's norm; 0 for none.
    std::string schedule = "cosine";  ///< Or "constant" or "exponential".
    std::optional<Index> warmup;      ///< The steps over which the rate rises.
    std::string loss;                 ///< "mse" or "huber".
    double gradient_weight = 0;       ///< The weight of the same loss on the error's spatial gradient.
    double divergence_weight = 0;     ///< The weight of the same loss on the divergence of the velocity's error.
  };

  /// The run's folder, what is written there, and when this call stops early.
  struct Records {
    std::string out;  ///< The run's folder. A run that is already there is continued.
    Index checkpoint_every = 1000;
    std::optional<Index> log_every;
    std::optional<double> max_time;  ///< Saves and pauses after so many seconds of this call.
    std::optional<double> pause_at;  ///< Pauses at this fraction of the run, and measures the validation VRMSE.
    bool profile = false;            ///< Times the first 20 steps by layer and op.
    bool no_report = false;          ///< Does not end by writing report.html.
    bool overwrite = false;          ///< Replaces the run in `out` instead of continuing it.
  };

  io::Selection data;
  Samples samples;
  Online online;
  Task task;
  Model model;
  Length length;
  Batch batch;
  Optimizer optimizer;
  /// A `Machine` that you initialise yourself starts in "fp32". Give it "auto" to train in bf16 where that is faster.
  Machine machine{.precision = "auto"};
  StepSettings step;
  Records records;
};

/// Returns the options in a case file, such as a run's config.toml.
TrainOptions read_train_options(const std::string& case_file);

}  // namespace whorl::workflows
