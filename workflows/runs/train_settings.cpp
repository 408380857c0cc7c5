#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/runs/train_settings.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

constexpr Limits<Index> count{1, 1'000'000'000};
constexpr Limits<Index> count_or_none{0, 1'000'000'000};
constexpr Limits<double> factor{0, 1e6};

/// The sample nearest to `wanted` with which a new file or folder starts.
Index nearest_boundary(const io::Dataset& all, Index wanted, const std::string& unit) {
  const auto unit_of = [&](Index sample) {
    const std::filesystem::path file = all.file_of(sample);
    return unit == "file" ? file : file.parent_path();
  };
  Index best = 0;
  for (const io::detail::Block& block : all.blocks().subspan(1)) {
    const Index first = block.samples.first;
    if (unit_of(first) != unit_of(first - 1) && (best == 0 || std::abs(first - wanted) < std::abs(best - wanted)))
      best = first;
  }
  require(best > 0, "--validation-by {0} needs data in more than one {0}.", unit);
  return best;
}

}  // namespace

std::vector<OptionGroup> TrainSettings::recorded() {
  OptionGroup reading = data_options(data);
  reading.options.insert(reading.options.end(),
                         {choice("normalize", normalize, {"standard", "minmax", "profile", "none"},
                                 "profile also removes the mean flow along the axes that are not periodic. Default: "
                                 "standard, or minmax for ai4hpc-3d"),
                          stats_samples_option(stats_samples),
                          number("validation", "FRACTION", validation, Limits<double>{0, 1},
                                 "Hold out the last samples. Default: 0.1, if there are 10"),
                          choice("validation-by", validation_by, {"sample", "file", "folder"},
                                 "Hold out whole files or folders, as near to that fraction as may be"),
                          paths("val-data", val_data, "Validate on these files instead"), periodic_option(periodic),
                          text("symmetric", "z", symmetric,
                               "The space axes along which a mirror image of the flow is as likely as itself")});
  Words models = nn::autoencoder_names();
  models.insert(models.end(), {"unet", "layers"});
  OptionGroup computing = machine.options();
  computing.options.push_back(number("keep-on-gpu", "GIB", keep_on_gpu, factor,
                                     "Data up to this size stays there once read. Default: an eighth of its memory"));

  std::vector<OptionGroup> groups{
      reading,
      {"Task",
       {choice("task", task_name, {io::task_names.begin(), io::task_names.end()}, "What the model is to give"),
        number("history", "H", history, Limits<Index>{1, 256}, "For next-step: the frames that go in. Default: 1"),
        number("stride", "S", stride, count, "Stored time steps from one frame to the next. Default: 1"),
        number("unroll", "K", unroll, Limits<Index>{1, 256},
               "Train through so many of the model's own steps. Default: 1"),
        number("filter-sigma", "CELLS", filter_sigma, Limits<double>{0.2, 32},
               "For defilter: the Gaussian's standard deviation. Default: 2"),
        names("targets", "drag,lift", targets, "For regress: the data sets that hold each sample's numbers")}},
      {"Model",
       {choice("model", model, models, "Default: cae to autoencode, and otherwise unet"),
        number("width", "C", width, Limits<Index>{1, 1024}, "For unet: its channels at full size. Default: 16"),
        number("depth", "D", depth, Limits<Index>{0, 10}, "How often it halves the field. Default: 2"),
        names("layers", "LAYER...", layers, "A model of your own, as in 'conv 32 silu' 'conv out'"),
        number("ratio", "R", ratio, Limits<double>{1, 1e6},
               "Field values for each latent value, at least; for cae. Default: 16"),
        number("latent-size", "K", latent_size, Limits<Index>{1, 1 << 20},
               "Instead: a dense bottleneck of K values for a whole sample, as for a reduced-order model"),
        path("init", "FILE", init, "Start from these safetensors weights"),
        choice("norm-stats", norm_stats, {"global", "local"},
               "Batch norm measures all ranks' samples, or each rank's")}},
      {"Length",
       {number("steps", "N", steps, count_or_none, "The run's total"),
        number("epochs", "N", epochs, count_or_none,
               "The same, in passes over the data. Default: 10, or enough for 2000 steps"),
        number("time-budget", "SECONDS", time_budget, Limits<double>{1e-3, 1e9},
               "The same, in time; such a run cannot be repeated exactly")}},
      {"Batch",
       {number("batch", "N", batch, count, "Samples in a step, over all ranks. Default: by their size and the device"),
        number("batch-per-rank", "N", batch_per_rank, count, "The same, for each rank"),
        sizes("crop", "64,64,64", crop, "Train on boxes of this size, placed at random"),
        toggle("no-shuffle", no_shuffle, "Take the samples in their stored order"),
        names("augment", "none|shift,roll,reflect", augment,
              "Move samples against the model's patches, move them only round --periodic axes, mirror them along "
              "--symmetric ones. Default: what suits the data"),
        number("seed", "N", seed, Limits<Index>{}, "Decides the starting weights, the order and the crops")}},
      {"Optimiser",
       {choice("optimizer", optimizer, {"adam", "adamw", "sgd", "lamb", "variance-sgd"},
               "The update rule. Default: adam, or adamw for surrogates"),
        number("lr", "RATE", lr, factor,
               "The highest learning rate. Default: 0.002; 0.0002 for aeflow; 0.01 for sgd and lamb; 0.1 for "
               "variance-sgd"),
        number("base-batch", "N", base_batch, count,
               "The batch that --lr suits. The rate is scaled from it, and the warm-up is longer"),
        number("momentum", "M", momentum, Limits<double>{0, 1}, "For the two sgds. Default: 0.9"),
        number("weight-decay", "D", weight_decay, factor,
               "Default: 0; for adamw 0.01, or for surrogates up to 0.5, the less data the more"),
        number("clip", "NORM", clip, factor,
               "The longest that the gradient may be; 0 for no limit. Default: 1, or 0.05 for cae"),
        choice("schedule", schedule, {"constant", "cosine", "exponential"}, "How the rate falls over the run"),
        number("warmup", "STEPS", warmup, count_or_none,
               "In which the rate rises. Default: a twentieth of the run, up to 100"),
        choice("loss", loss, {"mse", "huber"},
               "Huber shrugs off outliers. Default: huber for cae and surrogates, otherwise mse"),
        number("gradient-weight", "W", gradient_weight, factor, "Adds the same loss on the error's gradient"),
        number("divergence-weight", "W", divergence_weight, factor, "And on the divergence of the velocity's error")}},
      computing,
      step.options(),
      {"Records",
       {path("out", "RUN", out, "The run's folder. A run that is there is continued"),
        number("checkpoint-every", "STEPS", checkpoint_every, count, "And at the end"),
        number("log-every", "STEPS", log_every, count, "Default: 10, or 1 in a run of up to 100 steps")}}};
  if (online.enabled) groups.insert(groups.begin() + 1, online.options());
  return groups;
}

Usage TrainSettings::usage() {
  std::vector<OptionGroup> groups = recorded();
  if (!online.enabled) groups.insert(groups.begin() + 1, online.options());
  groups.back().options.push_back(number("max-time", "SECONDS", max_time, Limits<double>{0, 1e9},
                                         "Save and pause after so long. The same command goes on"));
  groups.back().options.push_back(
      number("pause-at", "FRACTION", pause_at, Limits<double>{0, 1},
             "Pause at this share of the run, and note the validation VRMSE in status.json"));
  groups.back().options.push_back(
      toggle("profile", profile, "Time the first 20 steps by layer and op, and write profile.trace.json"));
  groups.back().options.push_back(toggle("no-report", no_report, "Do not end by writing report.html"));
  groups.back().options.push_back(toggle("overwrite", overwrite, "Replace the run in --out instead of continuing it"));
  return {.groups = groups,
          .required = {"data", "out"},
          .alternatives = {{"data", "online"},
                           {"steps", "epochs", "time-budget"},
                           {"batch", "batch-per-rank"},
                           {"validation", "val-data"},
                           {"ratio", "latent-size"}},
          .takes_case_file = true,
          .example = "whorl train --data jet.h5 --fields u,v --axes tyx --ratio 16 --time-budget 60 --out run"};
}

io::Selection TrainSettings::file_reading() const {
  io::Selection reading = data;
  if (online.enabled) reading.axes.clear();
  return reading;
}

Index TrainSettings::training_samples(const io::Dataset& all) const {
  const double fraction = validation.value_or(0);
  const Index kept =
      all.size() - std::max<Index>(std::llround(fraction * static_cast<double>(all.size())), fraction > 0 ? 1 : 0);
  return fraction == 0 || validation_by == "sample" ? kept : nearest_boundary(all, kept, validation_by);
}

Index TrainSettings::training_examples(const io::Dataset& all) const {
  return task.examples_in(all.subset({.count = training_samples(all)}));
}

// A batch k times as large has k times fewer steps. SGD's must each go k times as far (Goyal et al., 2017). The others
// divide by the gradient's size, which as long as it is noise shrinks by the root of k (Malladi et al., 2022).
double TrainSettings::peak_rate() const {
  const double times = base_batch ? static_cast<double>(batch.value_or(1)) / static_cast<double>(*base_batch) : 1;
  return lr.value_or(0) * (is_sgd() ? times : std::sqrt(times));
}

bool TrainSettings::augments(const std::string& how) const { return std::ranges::count(augment, how) > 0; }

io::AxisSet TrainSettings::wrapping_axes(const io::Dataset& all) const {
  const io::AxisSet repeats = geometry(all).periodic;
  const Extent box = crop_extent().value_or(all.smallest_extent());
  return each_axis([&](int axis) {
    return repeats[axis] && std::ranges::all_of(all.blocks(), [&](const io::detail::Block& block) {
             return block.extent[axis] == box[axis];
           });
  });
}

nn::Architecture TrainSettings::architecture(const io::Dataset& all) const {
  const Shape field =
      Shape::of(1, crop.empty() ? all.common_extent() : all.smallest_extent(), std::ssize(all.channels()));
  if (model != "unet" && model != "layers") {
    return nn::design_autoencoder(
        model, all.dimensions(), field,
        {.ratio = ratio.value_or(1), .latent_size = latent_size.value_or(0), .periodic = wrapping_axes(all)});
  }
  nn::Architecture stack =
      nn::design_stack(model == "unet" ? nn::unet_layers(task, width.value_or(1), depth.value_or(0)) : layers, task,
                       all.dimensions(), field, wrapping_axes(all));
  stack.model = model;
  return stack;
}

std::optional<Extent> TrainSettings::crop_extent() const {
  return crop.empty() ? std::nullopt : std::optional(extent_from(crop));
}

}  // namespace whorl::workflows
