#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/runs/run_identity.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/support/timing.h>
#include <whorl/workflows/train/online_checks.h>
#include <whorl/workflows/train/pause_signals.h>
#include <whorl/workflows/train/sample_stream.h>
#include <whorl/workflows/train/train.h>

#include <cmath>
#include <utility>

namespace whorl::workflows {
namespace {

/// A stream brings other samples each time, so any stream of the same shape continues a run.
constexpr const char* fingerprint_of_a_stream = "stream";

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
    if (data_.validation && plan_.task_spec.examples_in(*data_.validation) == 0) {
      io::detail::fail_without_windows(
          *data_.validation, plan_.task_spec, "the validation data",
          fmt::format(" Shorten {} or {}, or change {}.", "history"_option, "unroll"_option, "validation"_option));
    }
    const nn::Architecture architecture = plan_.architecture(all);
    model_ = {.network = nn::Network::create(architecture),
              .channels = all.channels(),
              .reading = plan_.file_reading(),
              .geometry = plan_.geometry(all),
              .space_letters = all.space_letters()};
    std::string fingerprint;
    world_.on_root([&] { fingerprint = stream_ ? fingerprint_of_a_stream : data_.training.fingerprint(); });
    fingerprint = world_.broadcast(fingerprint);
    world_.agree([&] {
      metadata_ = identify_run(plan_, architecture, data_.training, fingerprint);
      if (stream_) metadata_["data"] = stream_->describe();
      if (!earlier_ && world_.is_root()) folder_.require_not_replaced(plan_.model.init);
      if (earlier_) require_same_run(*earlier_, metadata_, plan_.records.out);
      optimizer_ = make_optimizer(
          plan_, model_.network->initialize(
                     device_, {plan_.machine.chosen_precision(), static_cast<std::uint64_t>(plan_.batch.seed)}));
      if (!earlier_ && !plan_.model.init.empty()) nn::load(plan_.model.init, *model_.network);
    });
    model_.normalization = earlier_ ? nn::normalization_from_text(earlier_->at("normalization"))
                                    : measure_normalization(context_, plan_, data_);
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
      with_memory_advice(fmt::format("Take less at a time with {}, {} or {}. A deep model can also {}.", "crop"_option,
                                     "micro-batch"_option, "split-domain"_option, "recompute"_option),
                         [&] { fit(); });
      if (stream_) stream_->close();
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
    if (is_finished && (stream_ || !plan_.records.no_report)) world_.on_root([&] { report(); });
    return {.steps = progress_.step,
            .paused_by = progress_.paused_by,
            .validation_vrmse = validation_vrmse_,
            .model = folder_.model(),
            .interrupted = progress_.paused_by.starts_with("SIG") || world_.max(nn::detail::take_pause_signal()) > 0};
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

  /// Measures the validation VRMSE. It is in physical units, so it can compare runs whose losses and normalisations
  /// differ.
  void measure_validation_error() {
    if (!plan_.records.pause_at || !data_.validation) return;
    with_memory_advice("The validation VRMSE is that of whole fields.", [&] {
      const nn::Evaluation result =
          task_of(model_).assess(model_, *data_.validation, device_, world_, {}).front().leads.front();
      // A few held-out targets may hardly vary, so the training data's spread stands in.
      const std::vector<double>& spreads = plan_.task_spec.target_normalization.scale;
      double sum = 0;
      for (std::size_t i = 0; i < spreads.size(); ++i) sum += std::sqrt(result.channels[i].mse()) / spreads[i];
      validation_vrmse_ = spreads.empty() ? result.overall.vrmse() : sum / static_cast<double>(spreads.size());
    });
  }

  /// The model is saved by now, so a failure here does not fail the run.
  void report() const {
    if (!begun_ && std::filesystem::exists(folder_.report())) return;
    signals_.release_interrupts();
    try {
      const Report report{.folder = folder_, .settings = plan_, .model = model_, .device = device_};
      // A later report needs the baseline too, and the stream will be gone by then.
      const std::optional<io::SampleTable> latest = stream_ ? std::optional(stream_->contents()) : std::nullopt;
      const Split data{.training = latest ? latest->dataset() : data_.training, .validation = data_.validation};
      report.learn_from([&] { return data.training; });
      if (!plan_.records.no_report) context_.say(report.write(report.own_subject(data), folder_.report()));
    } catch (const std::exception& error) {
      context_.say(fmt::format("Warning: there is no report. {}", error.what()));
    }
  }

  void finish() const {
    model_.save(folder_.model());
    folder_.write_status(
        {.status = "finished",
         .reason = plan_.length.time_budget ? "Its time budget is spent." : "It has taken all its steps.",
         .step = progress_.step,
         .validation_vrmse = validation_vrmse_});
    context_.say(fmt::format("Finished after {} in {}. The model is {}.", count_of(progress_.step, "step"),
                             format_duration(progress_.seconds), folder_.model().string()));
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
                          .validation_vrmse = validation_vrmse_});
    context_.say(reason);
  }

  void fit() {
    io::LoaderOptions loading = training_loader(plan_, model_, data_.training, world_);
    loading.input_type = field_type(plan_.machine.chosen_precision(), device_);
    const auto training = world_.agree_on([&]() -> std::unique_ptr<io::BatchSource> {
      if (stream_) return stream_->batches(data_.training.size(), device_, loading);
      return std::make_unique<io::Loader>(data_.training, device_, loading);
    });
    std::optional<io::Loader> validation;
    if (data_.validation)
      world_.agree([&] { validation.emplace(*data_.validation, device_, validation_loader(plan_, loading)); });

    nn::FitOptions options = fit_options(plan_);
    options.step.loss = world_.agree_on([&] { return make_loss(plan_, model_, data_.training, device_); });
    options.validation = validation ? &*validation : nullptr;
    world_.on_root([&] {
      if (!data_.validation) return;
      options.validation_name =
          fmt::format("{} with weights {} and {} on {}, in crops of {}", plan_.optimizer.loss,
                      plan_.optimizer.gradient_weight, plan_.optimizer.divergence_weight,
                      data_.validation->fingerprint(), plan_.batch.crop.empty() ? "all" : to_string(plan_.batch.crop));
      if (plan_.task_spec.horizon > 1)
        options.validation_name += fmt::format(", over {} steps", plan_.task_spec.horizon);
    });
    options.checkpoint_metadata = metadata_;
    options.model_metadata = model_.metadata();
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
    options.on_checkpoint = [&] { model_.save(folder_.model()); };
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
    if (stream_ && plan_.length.time_budget) stream_->wait_at_most(*plan_.length.time_budget - progress.seconds);
    begun_ = true;
    callers_on_deadline_ = world_.on_deadline({});
    world_.on_deadline([folder = RunFolder(folder_.path()), callers = callers_on_deadline_](const std::string& reason) {
      folder.record_failure(reason, std::nullopt);
      if (callers) callers(reason);
    });
    describe_run();
    if (earlier_)
      context_.say(fmt::format("Continuing from step {}{}{}.", progress.step, changes.empty() ? "" : " with ",
                               fmt::join(changes, ", ")));
  }

  void describe_run() const {
    if (stream_)
      context_.say(fmt::format("Stream:  a reservoir for {}, which starts with the data below",
                               count_of(stream_->capacity(), "sample")));
    context_.say(fmt::format("Data:    {}{}", describe(data_.training),
                             data_.validation ? fmt::format(", and {} for validation", data_.validation->size()) : ""));
    if (const Index measured = measured_samples(plan_, data_.training); !earlier_ && measured < data_.training.size()) {
      context_.say(fmt::format("         Its statistics are those of {} of them. {} sets how many.", measured,
                               "stats-samples"_option));
    }
    if (const auto advice = storage_warning(data_.training, plan_.batch.size.value_or(1));
        advice && !plan_.batch.no_shuffle)
      context_.say("Warning: " + *advice);
    const nn::Architecture& architecture = model_.network->architecture();
    for (const std::string& line : task_of(model_).introduce(plan_.task_spec, data_.training)) context_.say(line);
    context_.say(fmt::format("Model:   {}, {}{} parameters", plan_.model.name,
                             architecture.has_latent()
                                 ? fmt::format("{:.3g}:1, ", architecture.ratio(data_.training.smallest_extent()))
                                 : "",
                             optimizer_->parameters().count()));
    if (plan_.batch.augment != Words{"none"}) context_.say("Augment: " + describe_augmentation(plan_, data_.training));
    const Index batch = plan_.batch.size.value_or(1);
    Machine machine = plan_.machine;
    if (machine.precision == "auto") machine.precision = name_of(progress_.precision);
    context_.say(fmt::format("Machine: {}, batches of {}", machine.describe(world_, device_),
                             stream_ ? batch : std::min(batch, plan_.task_spec.examples_in(data_.training))));
    if (plan_.optimizer.base_batch) {
      context_.say(fmt::format("Rate:    {:.3g}, after {} of warm-up", plan_.peak_rate(),
                               count_of(plan_.optimizer.warmup.value_or(0), "step")));
    }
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
  std::optional<double> validation_vrmse_;
  bool begun_ = false;  ///< The folder says that the run has started. Only the root sets this.
};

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
      return {.steps = taken, .model = call.folder.model()};
    }
    keep_earlier_defaults(plan, run);
  }
  world.on_root([&] { check_before_waiting(plan, /*starts_afresh=*/!earlier); });
  call.signals.catch_interrupts();  // so that the store's socket is removed
  SampleStream stream(call.context, plan, call.clock);
  plan.resolve(stream.first_samples(), world);
  return Training(call, stream.first_samples(), std::move(earlier), "", &stream).run();
}

TrainResult train_on_files(TrainCall& call) {
  const dist::World& world = call.context.world;
  TrainPlan& plan = call.plan;
  Listings files = list_together(plan.data.paths, world, call.folder.index());
  std::string index = world.is_root() ? io::detail::to_index(files) : "";
  const io::Dataset all = world.agree_on([&] { return io::Dataset(plan.data, std::move(files)); });
  warn_of_overridden_axes(all, call.context);
  const std::optional<Metadata> earlier = plan.records.overwrite ? std::nullopt : call.folder.earlier_run(world);
  if (earlier) keep_earlier_defaults(plan, *earlier);
  plan.resolve(all, world);
  return Training(call, all, earlier, std::move(index)).run();
}

}  // namespace

TrainResult train(const Context& context, const TrainOptions& options) {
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
                 .folder = RunFolder(out, context.callbacks.on_message)};
  context.world.on_root([&] {
    require(!std::filesystem::exists(call.folder.search()), "{} holds a search. Choose another {}.", out, "out"_option);
    call.folder.claim_if_used();
  });
  return options.online.enabled ? train_online(call) : train_on_files(call);
}

}  // namespace whorl::workflows
