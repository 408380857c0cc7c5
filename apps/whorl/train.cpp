#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/progress_line.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/report/report.h>
#include <whorl/workflows/runs/run_identity.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/output.h>
#include <whorl/workflows/support/timing.h>
#include <whorl/workflows/train/sample_stream.h>
#include <csignal>

namespace whorl::app {
namespace {

/// Other samples come each time, so any stream of the same shape continues a run.
constexpr const char* fingerprint_of_a_stream = "stream";

void say_no_steps_are_left(const std::string& run, Index steps, const Words& changes, const dist::Group& group) {
  require(changes.empty(),
          "{} has already taken {}, so {} would change nothing. Make the run longer, choose another --out, or "
          "replace the run with --overwrite.",
          run, count_of(steps, "step"), fmt::join(changes, ", "));
  say(group, fmt::format("{} has no steps left. Make the run longer to continue it.", run));
}

class Training {
 public:
  /// Checks all that can be checked. The folder is not touched yet. With a stream, `all` is its first samples.
  Training(const dist::World& world, TrainSettings& settings, const io::Dataset& all, Device device, RunFolder folder,
           std::optional<Metadata> earlier, std::string index, SampleStream* stream = nullptr)
      : world_(world),
        settings_(settings),
        device_(device),
        folder_(std::move(folder)),
        data_(split_data(settings, all, world)),
        earlier_(std::move(earlier)),
        index_(std::move(index)),
        stream_(stream) {
    if (data_.validation && settings.task.examples_in(*data_.validation) == 0) {
      io::detail::fail_without_windows(*data_.validation, settings.task, "the validation data",
                                       " Shorten --history or --unroll, or change --validation.");
    }
    const nn::Architecture architecture = settings.architecture(all);
    model_ = {.network = nn::Network::create(architecture),
              .channels = all.channels(),
              .reading = settings.file_reading(),
              .geometry = settings.geometry(all),
              .space_letters = all.space_letters()};
    std::string fingerprint;
    world.on_root([&] { fingerprint = stream_ ? fingerprint_of_a_stream : data_.training.fingerprint(); });
    fingerprint = world.broadcast(fingerprint);
    world.agree([&] {
      metadata_ = identify_run(settings, architecture, data_.training, fingerprint);
      if (stream_) metadata_["data"] = stream_->describe();
      if (!earlier_ && world.is_root()) folder_.require_not_replaced(settings.init);
      if (earlier_) require_same_run(*earlier_, metadata_, settings.out);
      optimizer_ = make_optimizer(
          settings, model_.network->initialize(
                        device, {settings.machine.chosen_precision(), static_cast<std::uint64_t>(settings.seed)}));
      if (!earlier_ && !settings.init.empty()) nn::load(settings.init, *model_.network);
    });
    model_.normalization = earlier_ ? nn::normalization_from_text(earlier_->at("normalization"))
                                    : measure_normalization(settings, data_, world);
    if (!earlier_ && settings.init.empty()) start_from_data();
    metadata_["normalization"] = nn::to_text(model_.normalization);
    if (!earlier_) metadata_["measured_samples"] = std::to_string(measured_samples(settings, data_.training));
    if (earlier_) metadata_.insert(earlier_->begin(), earlier_->end());
  }

  void run(const Stopwatch& clock) {
    try {
      with_memory_advice(
          "Take less at a time with --crop, --micro-batch or --split-domain. A deep model can also --recompute.",
          [&] { fit(clock); });
      if (stream_) stream_->close();
      if (progress_.paused_by.empty() || progress_.paused_by == "pause-at") score();
    } catch (const std::exception& error) {
      if (begun_) folder_.record_failure(error.what(), progress_.step);
      throw;
    }
    const bool is_finished = progress_.paused_by.empty();
    {
      const dist::detail::StallGuard stall_guard;
      world_.on_root([&] { is_finished ? finish() : pause(); });
    }
    if (is_finished && (stream_ || !settings_.no_report)) world_.on_root([&] { report(); });
  }

 private:
  void start_from_data() const {
    std::string weights;
    world_.on_root([&] {
      model_.network->start_from(data_.training, model_.normalization);
      weights = io::to_safetensors(nn::export_weights(*model_.network));
    });
    nn::import_weights(*model_.network, io::parse_safetensors(world_.broadcast(weights), "the root"), "the root");
  }

  /// In physical units, so that it compares runs whose losses and normalisations differ.
  void score() {
    if (!settings_.pause_at || !data_.validation) return;
    with_memory_advice("The validation VRMSE is that of whole fields.", [&] {
      const nn::Evaluation result = nn::assess(model_, *data_.validation, device_, world_).front().leads.front();
      // A few held-out targets may hardly vary, so the training data's spread stands in.
      const std::vector<double>& spreads = settings_.task.target_normalization.scale;
      double sum = 0;
      for (std::size_t i = 0; i < spreads.size(); ++i) sum += std::sqrt(result.channels[i].mse()) / spreads[i];
      validation_vrmse_ = spreads.empty() ? result.overall.vrmse() : sum / static_cast<double>(spreads.size());
    });
  }

  /// The model is safe by now, so a failure here does not fail the run.
  void report() const {
    if (!begun_ && std::filesystem::exists(folder_.report())) return;
    for (const int signal : {SIGINT, SIGTERM}) static_cast<void>(std::signal(signal, SIG_DFL));
    try {
      const Report report{.folder = folder_, .settings = settings_, .model = model_, .device = device_};
      // A later report needs the baseline too, and the stream will be gone by then.
      const std::optional<io::SampleTable> latest = stream_ ? std::optional(stream_->contents()) : std::nullopt;
      const Split data{.training = latest ? latest->dataset() : data_.training, .validation = data_.validation};
      report.learn_from([&] { return data.training; });
      if (!settings_.no_report) say(world_, report.write(report.own_subject(data), folder_.report()));
    } catch (const std::exception& error) {
      say(world_, fmt::format("Warning: there is no report. {}", error.what()));
    }
  }

  void finish() const {
    model_.save(folder_.model());
    folder_.write_status({.status = "finished",
                          .reason = settings_.time_budget ? "Its time budget is spent." : "It has taken all its steps.",
                          .step = progress_.step,
                          .validation_vrmse = validation_vrmse_});
    say(world_, fmt::format("Finished after {} in {}. The model is {}.", count_of(progress_.step, "step"),
                            format_duration(progress_.seconds), folder_.model().string()));
  }

  void pause() const {
    const std::string& cause = progress_.paused_by;
    const std::string reason = fmt::format("Paused by {}{} at step {}. The same command goes on from there{}.",
                                           cause.starts_with("SIG") ? "" : "--", cause, progress_.step,
                                           cause == "pause-at" ? ", with a later --pause-at or none" : "");
    folder_.write_status({.status = "paused",
                          .reason = reason,
                          .step = progress_.step,
                          .cause = cause,
                          .validation_vrmse = validation_vrmse_});
    say(world_, reason);
  }

  void fit(const Stopwatch& clock) {
    io::LoaderOptions loading = training_loader(settings_, model_, data_.training, world_);
    loading.input_type = field_type(settings_.machine.chosen_precision(), device_);
    const auto training = world_.agree_on([&]() -> std::unique_ptr<io::BatchSource> {
      if (stream_) return stream_->batches(data_.training.size(), device_, loading);
      return std::make_unique<io::Loader>(data_.training, device_, loading);
    });
    std::optional<io::Loader> validation;
    if (data_.validation)
      world_.agree([&] { validation.emplace(*data_.validation, device_, validation_loader(settings_, loading)); });

    nn::FitOptions options = fit_options(settings_);
    options.step.loss = world_.agree_on([&] { return make_loss(settings_, model_, data_.training, device_); });
    ProgressLine line;
    options.validation = validation ? &*validation : nullptr;
    world_.on_root([&] {
      if (!data_.validation) return;
      options.validation_name =
          fmt::format("{} with weights {} and {} on {}, in crops of {}", settings_.loss, settings_.gradient_weight,
                      settings_.divergence_weight, data_.validation->fingerprint(),
                      settings_.crop.empty() ? "all" : to_string(settings_.crop));
      if (settings_.task.horizon > 1) options.validation_name += fmt::format(", over {} steps", settings_.task.horizon);
    });
    options.checkpoint_metadata = metadata_;
    options.model_metadata = model_.metadata();
    if (settings_.max_time) options.max_time = *settings_.max_time - clock.seconds();
    options.on_start = [&](const nn::Progress& progress) { begin(progress); };
    options.on_progress = [&](const nn::Progress& progress) { line.show(progress_ = progress); };
    options.on_notice = [&](const std::string& text) { line.interrupt(text); };
    options.on_profile = [&](const std::string& tables) {
      say(world_,
          fmt::format("\n{}\nOpen {} in ui.perfetto.dev to see each step.\n", tables, folder_.trace().string()));
    };
    options.on_checkpoint = [&] { model_.save(folder_.model()); };
    nn::pause_on({SIGINT, SIGTERM});  // until now there was nothing to save
    progress_ = nn::fit(*model_.network, *optimizer_, *training, world_, options);
  }

  void begin(const nn::Progress& progress) {
    folder_.claim();
    progress_ = progress;
    const Words changes = earlier_ ? changed_settings(*earlier_, metadata_) : Words();
    if (earlier_ && progress.fraction >= 1) {
      say_no_steps_are_left(settings_.out, progress.step, changes, world_);
      return;
    }
    folder_.begin(to_case_file(settings_.recorded()), /*fresh=*/!earlier_);
    if (!stream_) folder_.write_index(std::exchange(index_, {}));
    if (stream_ && settings_.time_budget) stream_->wait_at_most(*settings_.time_budget - progress.seconds);
    begun_ = true;
    world_.on_deadline([folder = folder_](const std::string& reason) { folder.record_failure(reason, std::nullopt); });
    introduce();
    if (earlier_)
      say(world_, fmt::format("Continuing from step {}{}{}.", progress.step, changes.empty() ? "" : " with ",
                              fmt::join(changes, ", ")));
  }

  void introduce() const {
    if (stream_)
      say(world_, fmt::format("Stream:  a reservoir for {}, which starts with the data below",
                              count_of(stream_->capacity(), "sample")));
    say(world_, fmt::format("Data:    {}{}", describe(data_.training),
                            data_.validation ? fmt::format(", and {} for validation", data_.validation->size()) : ""));
    if (const Index measured = measured_samples(settings_, data_.training);
        !earlier_ && measured < data_.training.size()) {
      say(world_,
          fmt::format("         Its statistics are those of {} of them. --stats-samples sets how many.", measured));
    }
    if (const auto advice = storage_warning(data_.training, settings_.batch.value_or(1));
        advice && !settings_.no_shuffle)
      say(world_, "Warning: " + *advice);
    const nn::Architecture& architecture = model_.network->architecture();
    if (architecture.task.kind != io::Task::Kind::autoencode) say(world_, "Task:    " + describe(architecture.task));
    if (architecture.task.kind == io::Task::Kind::next_step) {
      const io::detail::Timeline timeline(data_.training, settings_.task.span());
      say(world_, fmt::format("         {} in {} {}", count_of(timeline.windows(), "window"), timeline.trajectories(),
                              timeline.trajectories() == 1 ? "trajectory" : "trajectories"));
    }
    say(world_, fmt::format("Model:   {}, {}{} parameters", settings_.model,
                            architecture.has_latent()
                                ? fmt::format("{:.3g}:1, ", architecture.ratio(data_.training.smallest_extent()))
                                : "",
                            optimizer_->parameters().count()));
    if (settings_.augment != Words{"none"}) say(world_, "Augment: " + describe_augmentation(settings_, data_.training));
    const Index batch = settings_.batch.value_or(1);
    Machine machine = settings_.machine;
    if (machine.precision == "auto") machine.precision = name_of(progress_.precision);
    say(world_, fmt::format("Machine: {}, batches of {}", machine.describe(world_, device_),
                            stream_ ? batch : std::min(batch, settings_.task.examples_in(data_.training))));
    if (settings_.base_batch) {
      say(world_, fmt::format("Rate:    {:.3g}, after {} of warm-up", settings_.peak_rate(),
                              count_of(settings_.warmup.value_or(0), "step")));
    }
  }

  const dist::World& world_;
  TrainSettings& settings_;
  Device device_;
  RunFolder folder_;
  Split data_;
  nn::TrainedModel model_;
  std::unique_ptr<nn::Optimizer> optimizer_;
  Metadata metadata_;
  std::optional<Metadata> earlier_;
  std::string index_;  ///< Of the data, until the root has written it.
  SampleStream* stream_;
  nn::Progress progress_;
  std::optional<double> validation_vrmse_;
  bool begun_ = false;  ///< Only ever on the root.
};

/// What can be told without samples is told before any solver is waited for.
void train_online(const dist::World& world, TrainSettings& settings, Device device, const RunFolder& folder,
                  const Stopwatch& clock) {
  std::optional<Metadata> earlier = settings.overwrite ? std::nullopt : folder.earlier_run(world);
  if (earlier) {
    Metadata run = *earlier;
    require(run["data_fingerprint"] == fingerprint_of_a_stream,
            "{} holds a run that was not trained online. Choose another --out, where --init can start from its model.",
            settings.out);
    const Metadata now = with_given_options(settings, *earlier);
    require_same_run(*earlier, now, settings.out);
    const RunStatus status = folder.read_status();
    const Index taken = world.broadcast(status.step.value_or(0));
    const bool is_spent =
        settings.steps ? *settings.steps <= taken : run["--time-budget"] == to_string(settings.time_budget.value_or(0));
    if (is_spent && world.broadcast(status.status == "finished")) {
      say_no_steps_are_left(settings.out, taken, changed_settings(*earlier, now), world);
      return;
    }
    keep_earlier_defaults(settings, run);
  }
  world.on_root([&] { check_before_waiting(settings, /*starts_afresh=*/!earlier); });
  SampleStream stream(settings, world, clock);
  settings.resolve(stream.first_samples(), world);
  Training(world, settings, stream.first_samples(), device, folder, std::move(earlier), "", &stream).run(clock);
}

}  // namespace

void train(const Invocation& invocation) {
  const Stopwatch clock;
  nn::pause_on({SIGUSR1});
  TrainSettings settings;
  if (!parse(invocation, settings.usage())) return;
  resolve_online(settings);
  const Device device = settings.machine.claim(invocation.world);
  RunFolder folder(settings.out);
  invocation.world.on_root([&] {
    require(!std::filesystem::exists(folder.search()), "{} holds a search. Choose another --out.", settings.out);
    folder.claim_if_used();
  });
  if (settings.online.enabled) {
    train_online(invocation.world, settings, device, folder, clock);
    return;
  }
  Listings files = list_together(settings.data.paths, invocation.world, folder.index());
  std::string index = invocation.world.is_root() ? io::detail::to_index(files) : "";
  const io::Dataset all = invocation.world.agree_on([&] { return io::Dataset(settings.data, std::move(files)); });
  warn_of_overridden_axes(all, invocation.world);
  const std::optional<Metadata> earlier = settings.overwrite ? std::nullopt : folder.earlier_run(invocation.world);
  if (earlier) keep_earlier_defaults(settings, *earlier);
  settings.resolve(all, invocation.world);
  Training(invocation.world, settings, all, device, folder, earlier, std::move(index)).run(clock);
}

}  // namespace whorl::app
