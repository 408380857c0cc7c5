#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/loading/examples.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/hash_data.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/infer/frame_times.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/gpu_batch.h>
#include <whorl/workflows/runs/init_normalization.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/run_identity.h>
#include <whorl/workflows/runs/scaling.h>
#include <whorl/workflows/runs/stored_hashes.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/runs/training_files.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/support/timing.h>
#include <whorl/workflows/train/online_checks.h>
#include <whorl/workflows/train/pause_signals.h>
#include <whorl/workflows/train/run_summary.h>
#include <whorl/workflows/train/sample_stream.h>
#include <whorl/workflows/train/train.h>

#include <cmath>
#include <utility>

namespace whorl::workflows {
namespace {

/// A stream brings other samples each time, so any stream of the same shape continues a run.
constexpr const char* fingerprint_of_a_stream = "stream";

/// A normalised value beyond this is an error in any data, such as one in a sample that was not measured.
constexpr float absurd_value = 1e6;

/// Returns the ways to make a step smaller that suit the plan.
std::string memory_advice(const TrainPlan& plan) {
  if (plan.task_spec.has_numeric_targets() || plan.model.latent_size)
    return fmt::format("This model takes each sample whole. Take every few cells with {}, or fewer samples with {}.",
                       "slice"_option, "micro-batch"_option);
  return fmt::format("Take less at a time with {}, {} or {}. A deep model can also {}.", "crop"_option,
                     "micro-batch"_option, "split-domain"_option, "recompute"_option);
}

void say_no_steps_are_left(const Context& context, const std::string& run, Index steps, const Words& changes) {
  require(changes.empty(),
          "{} has already taken {}, so {} would change nothing. Make the run longer, choose another {}, or replace the "
          "run with {}.",
          run, count_of(steps, "step"), fmt::join(changes, ", "), "out"_option, "overwrite"_option);
  context.say(fmt::format("{} has no steps left. Make the run longer to continue it.", run));
}

/// What one call of `train` has set up before it has any data.
struct TrainCall {
  const Context& context;
  const Stopwatch& clock;
  PauseSignals& signals;
  TrainPlan plan;
  Device device;
  RunFolder folder;
};

/// Trains by a resolved plan, and keeps the run's folder up to date.
class Training {
 public:
  /// Makes all checks that are possible, without changing the folder. With a stream, `all` is its first samples.
  Training(const TrainCall& call, const io::Dataset& all, std::optional<Metadata> earlier, std::string index,
           SampleStream* stream = nullptr)
      : context_(call.context),
        world_(call.context.world),
        clock_(call.clock),
        signals_(call.signals),
        plan_(call.plan),
        device_(call.device),
        folder_(call.folder),
        data_(split_data(plan_, all, world_)),
        earlier_(std::move(earlier)),
        index_(std::move(index)),
        stream_(stream) {
    if (stream_) data_ = stream_->hold_out(data_);
    const nn::Architecture architecture = plan_.architecture(all);
    if (data_.validation && architecture.task.examples_in(*data_.validation) == 0) {
      io::detail::fail_without_windows(
          *data_.validation, architecture.task, "the validation data",
          fmt::format(" Shorten {}, or change {}.", "history"_option, "validation"_option));
    }
    if (data_.validation)
      world_.agree([&] { io::detail::Conditions(*data_.validation, architecture.task.conditioning); });
    with_memory_advice(memory_advice(plan_), [&] { world_.agree([&] { require_room_for_a_sample(plan_, all); }); });
    model_ = {.network = nn::Network::create(architecture),
              .channels = all.channels(),
              .reading = plan_.file_reading(),
              .geometry = plan_.geometry(all),
              .space_letters = all.space_letters()};
    if (!stream_) hash_together(all, world_);
    if (!plan_.samples.val_data.empty() && data_.validation) {
      say_notes(*data_.validation, context_);
      hash_together(*data_.validation, world_);
      if (!stream_) world_.agree([&] { require_no_copies(*data_.validation, data_.training); });
    }
    world_.agree([&] {
      const std::string fingerprint = stream_ ? fingerprint_of_a_stream : data_.training.fingerprint();
      metadata_ = identify_run(plan_, architecture, data_.training, fingerprint);
      if (earlier_) update_hashes(*earlier_, data_.training, plan_.model.init);
      if (stream_) metadata_["data"] = stream_->describe();
      if (!earlier_ && world_.is_root()) folder_.require_not_replaced(plan_.model.init);
      if (earlier_) require_same_run(*earlier_, metadata_, plan_.records.out);
      optimizer_ = make_optimizer(plan_, architecture,
                                  model_.network->initialize(device_, {plan_.machine.chosen_precision(),
                                                                       static_cast<std::uint64_t>(plan_.batch.seed)}));
      if (!earlier_) load_starting_weights(plan_, *model_.network);
    });
    if (earlier_) {
      model_.normalization = nn::normalization_from_text(earlier_->at("normalization"));
    } else {
      const Scaling scaling = measure_scaling(context_, plan_, data_.training);
      model_.normalization = scaling.normalization;
      if (scaling.has_outliers) metadata_["has_outliers"] = "true";
    }
    validation_has_outliers_ =
        data_.validation && has_outliers(context_, plan_, *data_.validation, model_.normalization);
    if (plan_.task_spec.steps_in_time()) {
      measure_ranges();
      world_.on_root([&] {
        time_step_ = time_step_in(all, plan_.task_spec);
        if (time_step_ && !earlier_ && data_.validation && !plan_.samples.val_data.empty())
          require_validation_time_step(*data_.validation, plan_.task_spec, *time_step_);
      });
    }
    world_.on_root([&] { model_.periods = nn::measure_periods(model_, data_.training); });
    model_.periods = world_.broadcast(model_.periods);
    if (!earlier_) model_.network->set_units(data_.training, model_.normalization);
    if (!earlier_ && plan_.model.init.empty()) start_from_data();
    metadata_["normalization"] = nn::to_text(model_.normalization);
    if (!earlier_) metadata_["measured_samples"] = std::to_string(measured_samples(plan_, data_.training));
    if (earlier_) metadata_.insert(earlier_->begin(), earlier_->end());
  }

  ~Training() {
    if (begun_) world_.on_deadline(callers_on_deadline_);
  }
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  TrainResult run() {
    try {
      with_memory_advice(memory_advice(plan_), [&] { fit(); });
      if (earlier_) take_stored_model();
      if (stream_) world_.on_root([&] { stream_->close(); });
      world_.on_root([&] {  // Data that a GPU has kept is not read again, so only this check notices its change.
        if (!progress_.paused_by.empty()) return;
        data_.training.require_unchanged();
        if (data_.validation) data_.validation->require_unchanged();
      });
      // After a signal there may be only seconds left.
      if (progress_.paused_by.empty() || (!stream_ && !progress_.paused_by.starts_with("SIG"))) complete_model();
      if (progress_.paused_by.empty() || progress_.paused_by == "pause-at") measure_validation_error();
    } catch (const std::exception& error) {
      if (begun_) folder_.record_failure(error.what(), progress_.step);
      throw;
    }
    const bool is_finished = progress_.paused_by.empty();
    {
      const dist::detail::StallGuard stall_guard;
      world_.on_root([&] { is_finished ? finish() : pause(); });
    }
    if (is_finished && !plan_.records.no_report) world_.on_root([&] { report(); });
    return {.steps = progress_.step,
            .paused_by = progress_.paused_by,
            .validation_vrmse = validation_vrmse_,
            .model = folder_.model(),
            .interrupted = progress_.paused_by.starts_with("SIG") || world_.max(nn::detail::take_pause_signal()) > 0,
            .best_step = progress_.best_step};
  }

 private:
  /// Lets the model initialise itself from the data on the root, and gives all ranks those weights.
  void start_from_data() const {
    std::string weights;
    world_.on_root([&] {
      model_.network->start_from(data_.training, model_.normalization);
      weights = io::to_safetensors(nn::export_weights(*model_.network));
    });
    nn::import_weights(*model_.network, io::parse_safetensors(world_.broadcast(weights), "the root"), "the root");
  }

  /// Records the range of each channel, by which rollouts are judged.
  void measure_ranges() {
    const io::MeasureOptions survey{.most_samples = measured_samples(plan_, data_.training)};
    for (const io::Moments& channel : measure_together(data_.training, world_, survey))
      model_.ranges.emplace_back(channel.count > 0 ? channel.min : 0, channel.count > 0 ? channel.max : 0);
  }

  Metadata model_metadata() const {
    Metadata metadata = model_.metadata();
    if (time_step_) metadata[time_step_key] = fmt::to_string(*time_step_);
    return metadata;
  }

  /// A run that version 1 finished has its latest weights as its model, and its archives need that very model. So a
  /// call that has no step to take leaves the file as it is.
  void take_stored_model() {
    std::string bytes;
    world_.on_root([&] {
      if (!begun_ && std::filesystem::exists(folder_.model()) && !std::filesystem::exists(folder_.latest()) &&
          plan_.divides_snapshots)
        bytes = io::read_text(folder_.model());
    });
    bytes = world_.broadcast(bytes);
    keeps_model_ = !bytes.empty();
    if (!keeps_model_) return;
    const io::TensorFile stored = io::parse_safetensors(bytes, folder_.model());
    if (!stored.metadata.contains("step")) progress_.best_step.reset();
    nn::import_weights(*model_.network, stored, folder_.model());
  }

  /// Measures the validation VRMSE. It is in physical units, so it can compare runs whose losses and normalisations
  /// differ.
  void measure_validation_error() {
    if (!plan_.records.pause_at || !data_.validation) return;
    const Scores scores = task_of(model_).score(model_, *data_.validation, device_, world_, {});
    validation_vrmse_ = scores.summary().overall.vrmse;
    if (plan_.task_spec.steps_in_time()) validation_rollout_ = outcome_name(rollout_outcome(scores.json));
  }

  /// Lets the task make its last change to the model. A stream's samples are those now in its reservoir.
  void complete_model() {
    std::string changed;
    world_.on_root([&] {
      const std::optional<io::SampleTable> latest = stream_ ? std::optional(stream_->contents()) : std::nullopt;
      Split data{.training = latest ? latest->dataset() : data_.training, .validation = data_.validation};
      // A later report needs the baseline too, and the stream will be gone by then.
      if (stream_)
        Report{.folder = folder_, .settings = plan_, .model = model_, .device = device_}.learn_from(
            [&] { return data; });
      const std::string change = keeps_model_ ? "" : task_of(model_).finish(model_, plan_, data, device_);
      if (change.empty()) return;
      save_model();
      context_.say(change);
      changed = io::to_safetensors(model_.to_tensors());
    });
    changed = world_.broadcast(changed);
    if (changed.empty() || world_.is_root()) return;
    model_.network = nn::TrainedModel::from(io::parse_safetensors(changed, "the root"), "the root", device_,
                                            model_.network->precision())
                         .network;
  }

  void save_model() const {
    io::TensorFile file = model_.to_tensors();
    file.metadata.merge(model_metadata());
    if (progress_.best_step) file.metadata["step"] = std::to_string(*progress_.best_step);
    io::write_safetensors(folder_.model(), file);
  }

  /// The model is saved by now, so a failure here does not fail the run.
  void report() const {
    if (!begun_ && std::filesystem::exists(folder_.report())) return;
    signals_.release_interrupts();
    try {
      const Report report{.folder = folder_, .settings = plan_, .model = model_, .device = device_};
      report.learn_from([&] { return data_; });
      context_.say(report.write(report.own_subject(data_), folder_.report()));
    } catch (const std::exception& error) {
      context_.say(fmt::format("Warning: there is no report. {}", error.what()));
    }
  }

  /// Returns a sentence that names the model's file and the step that it is from.
  std::string describe_model() const {
    const std::string start = "The model is " + folder_.model().string();
    if (!progress_.best_step || progress_.best_step == progress_.step) return start + ", from the last step.";
    return fmt::format("{}, from step {}, which has the lowest validation loss. The last step's is {}.", start,
                       *progress_.best_step, folder_.latest().string());
  }

  void finish() const {
    if (!keeps_model_) save_model();
    folder_.write_status(
        {.status = "finished",
         .reason = plan_.length.time_budget ? "Its time budget is spent." : "It has taken all its steps.",
         .step = progress_.step,
         .validation_vrmse = validation_vrmse_,
         .validation_rollout = validation_rollout_,
         .best_step = progress_.best_step});
    context_.say(fmt::format("Finished after {} in {}. {}", count_of(progress_.step, "step"),
                             format_duration(progress_.seconds), describe_model()));
  }

  void pause() const {
    const std::string& cause = progress_.paused_by;
    const std::string reason =
        fmt::format("Paused by {} at step {}. The same command goes on from there{}.",
                    cause.starts_with("SIG") ? cause : to_string(OptionName{cause}), progress_.step,
                    cause == "pause-at" ? fmt::format(", with a later {} or none", "pause-at"_option) : "");
    folder_.write_status({.status = "paused",
                          .reason = reason,
                          .step = progress_.step,
                          .cause = cause,
                          .validation_vrmse = validation_vrmse_,
                          .validation_rollout = validation_rollout_,
                          .best_step = progress_.best_step});
    context_.say(reason);
    if (progress_.step > 0) context_.say(describe_model());
  }

  void fit() {
    io::LoaderOptions loading = training_loader(plan_, model_, data_.training, world_);
    if (plan_.task.parameters.empty()) loading.input_type = field_type(plan_.machine.chosen_precision(), device_);
    if (plan_.is_standardized()) loading.farthest = metadata_.contains("has_outliers") ? largest_signal : absurd_value;
    const auto training = world_.agree_on([&]() -> std::unique_ptr<io::BatchSource> {
      if (stream_) return stream_->batches(data_.training.size(), device_, loading);
      return std::make_unique<io::Loader>(data_.training, device_, loading);
    });
    std::optional<io::Loader> validation;
    if (data_.validation) {
      // Validation drops only known outliers, since a general limit would hide the error on data in other units.
      loading.farthest = validation_has_outliers_ ? std::optional(largest_signal) : std::nullopt;
      world_.agree([&] {
        validation.emplace(*data_.validation, device_, validation_loader(plan_, *data_.validation, loading));
      });
    }

    nn::FitOptions options = fit_options(plan_);
    options.step.loss = world_.agree_on([&] { return make_loss(plan_, model_, data_.training, device_); });
    options.validation = validation ? &*validation : nullptr;
    options.checkpoint_metadata = metadata_;
    options.model_metadata = model_metadata();
    if (plan_.records.max_time) options.max_time = *plan_.records.max_time - clock_.seconds();
    options.on_start = [&](const nn::Progress& progress) { begin(progress); };
    options.on_progress = [&](const nn::Progress& progress) {
      progress_ = progress;
      if (context_.callbacks.on_progress) context_.callbacks.on_progress(progress);
    };
    options.on_notice = [&](const std::string& text) { context_.say(text); };
    options.on_profile = [&](const std::string& tables) {
      context_.say(
          fmt::format("\n{}\nOpen {} in ui.perfetto.dev to see each step.\n", tables, folder_.trace().string()));
    };
    signals_.catch_interrupts();  // until now there was nothing to save
    progress_ = nn::fit(*model_.network, *optimizer_, *training, world_, options);
  }

  /// Runs on the root once the step is known to fit, and makes the first changes to the folder.
  void begin(const nn::Progress& progress) {
    folder_.claim();
    progress_ = progress;
    const Words changes = earlier_ ? changed_options(*earlier_, metadata_) : Words();
    if (earlier_ && progress.fraction >= 1) {
      say_no_steps_are_left(context_, plan_.records.out, progress.step, changes);
      return;
    }
    folder_.begin(to_case_file(plan_), /*fresh=*/!earlier_);
    if (!stream_) folder_.write_index(std::exchange(index_, {}));
    if (stream_ && !earlier_ && !stream_->held_out().empty()) stream_->held_out().write(folder_.validation());
    if (stream_ && plan_.length.time_budget) stream_->wait_at_most(*plan_.length.time_budget - progress.seconds);
    begun_ = true;
    callers_on_deadline_ = world_.on_deadline({});
    world_.on_deadline([folder = RunFolder(folder_.path()), callers = callers_on_deadline_](const std::string& reason) {
      folder.record_failure(reason, std::nullopt);
      if (callers) callers(reason);
    });
    RunSummary{.plan = plan_,
               .data = data_,
               .model = model_,
               .device = device_,
               .precision = progress_.precision,
               .weights = optimizer_->parameters().count(),
               .reservoir = stream_ ? std::optional(stream_->capacity()) : std::nullopt}
        .say(context_);
    if (earlier_)
      context_.say(fmt::format("Continuing from step {}{}{}.", progress.step, changes.empty() ? "" : " with ",
                               fmt::join(changes, ", ")));
  }

  const Context& context_;
  const dist::World& world_;
  const Stopwatch& clock_;
  PauseSignals& signals_;
  std::function<void(const std::string&)> callers_on_deadline_;
  const TrainPlan& plan_;
  Device device_;
  RunFolder folder_;
  Split data_;
  nn::TrainedModel model_;
  std::unique_ptr<nn::Optimizer> optimizer_;
  Metadata metadata_;
  std::optional<Metadata> earlier_;  ///< The metadata of the run which is continued.
  std::string index_;                ///< The listing of the data files, until the root has written it.
  SampleStream* stream_;
  nn::Progress progress_;
  std::optional<double> time_step_;  ///< Of a next-step model, if its data has times. Only the root sets this.
  std::optional<double> validation_vrmse_;
  std::string validation_rollout_;
  bool validation_has_outliers_ = false;
  bool keeps_model_ = false;  ///< model.safetensors stays as an earlier call wrote it.
  bool begun_ = false;        ///< The folder says that the run has started. Only the root sets this.
};

/// Returns the samples that a continued run has held out. It holds out no new ones, since it may have trained on those.
HeldOutSamples resume_validation(TrainCall& call) {
  HeldOutSamples held_out = HeldOutSamples::read(call.folder.validation(), call.context.world);
  auto& samples = call.plan.samples;
  if (!samples.val_data.empty()) return held_out;
  if (held_out.empty() && samples.validation > 0) {
    call.context.say(fmt::format(
        "{} has kept no validation samples, and solvers may send samples that it was trained on, so none are held out.",
        call.plan.records.out));
  }
  if (held_out.empty()) samples.validation = 0;
  if (!samples.validation) samples.validation = 0.1;  // any fraction stands for the kept samples
  call.plan.has_kept_validation = samples.validation > 0;
  return held_out;
}

/// Fills in the plan's defaults, including the one that needs a look at the data's values.
void resolve_plan(TrainCall& call, const io::Dataset& all) {
  TrainPlan& plan = call.plan;
  const bool chooses_normalization = plan.samples.normalize.empty();
  plan.resolve(all, call.context.world);
  if (chooses_normalization && plan.samples.normalize == "init")
    plan.samples.normalize = normalize_for_units(call.context, plan, all.subset({.count = plan.training_samples(all)}));
}

/// Makes the checks that need no sample before it waits for any solver.
TrainResult train_online(TrainCall& call) {
  const dist::World& world = call.context.world;
  TrainPlan& plan = call.plan;
  std::optional<Metadata> earlier = plan.records.overwrite ? std::nullopt : call.folder.earlier_run(world);
  if (earlier) {
    Metadata run = *earlier;
    require(run["data_fingerprint"] == fingerprint_of_a_stream,
            "{} holds a run that was not trained online. Choose another {}, where {} can start from its model.",
            plan.records.out, "out"_option, "init"_option);
    const Metadata now = with_given_options(plan, *earlier);
    require_same_run(*earlier, now, plan.records.out);
    const RunStatus status = call.folder.read_status();
    const Index taken = world.broadcast(status.step.value_or(0));
    const bool is_spent = plan.length.steps
                              ? *plan.length.steps <= taken
                              : run[dashed("time-budget")] == to_string(plan.length.time_budget.value_or(0));
    if (is_spent && world.broadcast(status.status == "finished")) {
      say_no_steps_are_left(call.context, plan.records.out, taken, changed_options(*earlier, now));
      return {.steps = taken, .model = call.folder.model(), .best_step = world.broadcast(status.best_step)};
    }
    keep_earlier_defaults(plan, run);
  }
  world.on_root([&] { check_before_waiting(plan, /*starts_afresh=*/!earlier); });
  HeldOutSamples held_out = earlier ? resume_validation(call) : HeldOutSamples();
  call.signals.catch_interrupts();  // so that the store's socket is removed
  SampleStream stream(call.context, plan, call.clock, std::move(held_out));
  resolve_plan(call, stream.first_samples());
  return Training(call, stream.first_samples(), std::move(earlier), "", &stream).run();
}

TrainResult train_on_files(TrainCall& call) {
  const dist::World& world = call.context.world;
  TrainPlan& plan = call.plan;
  world.agree([&] { adopt_autoencoder(plan); });
  Listings files = list_together(plan.data, world, call.folder.index());
  std::string index = world.is_root() ? io::detail::to_index(files) : "";
  const std::optional<Metadata> earlier = plan.records.overwrite ? std::nullopt : call.folder.earlier_run(world);
  if (earlier) plan.data.joining = joining_of(*earlier);
  if (const Words held_out = remove_validation_files(files, plan, world); !held_out.empty()) {
    call.context.say(fmt::format("Note: training leaves out its validation data, which {} names too: {}.",
                                 "data"_option, io::detail::list_some(held_out, 5)));
  }
  const io::Dataset stored = world.agree_on([&] { return open_without_inputs(plan, std::move(files)); });
  warn_of_overridden_axes(stored, call.context);
  say_notes(stored, call.context);
  if (earlier) {
    // Another task or model is the cause of whatever else would not fit, so it is named first.
    require_same_run(*earlier, with_given_options(plan, *earlier), plan.records.out);
    keep_earlier_defaults(plan, *earlier);
  }
  const io::Dataset all = world.agree_on([&] { return ordered_for_validation(plan, stored); });
  resolve_plan(call, all);
  return Training(call, all, earlier, std::move(index)).run();
}

}  // namespace

TrainResult train(const Context& context, const TrainOptions& options) {
  const WorkListener listener = context.listen();
  const Stopwatch clock;
  PauseSignals signals;
  check_train_options(options);
  TrainPlan plan(options);
  resolve_online(plan);
  const MachineScope machine_scope(context.world, plan.machine);
  const Device device = plan.machine.claim(context.world);
  const std::string& out = options.records.out;
  TrainCall call{.context = context,
                 .clock = clock,
                 .signals = signals,
                 .plan = std::move(plan),
                 .device = device,
                 .folder = RunFolder(out)};
  context.world.on_root([&] {
    require(!std::filesystem::exists(call.folder.search()), "{} holds a search. Choose another {}.", out, "out"_option);
    call.folder.claim_if_used();
  });
  return options.online.enabled ? train_online(call) : train_on_files(call);
}

}  // namespace whorl::workflows
