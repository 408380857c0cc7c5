#include <whorl/core/check.h>
#include <whorl/nn/checkpoint.h>
#include <whorl/nn/fit.h>
#include <whorl/nn/kernel_choices.h>
#include <whorl/nn/metrics_log.h>
#include <whorl/nn/profile_report.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace whorl::nn {
namespace {

using Clock = std::chrono::steady_clock;

class Run {
 public:
  Run(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group, const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        data_(data),
        group_(group),
        options_(options),
        step_(model, optimizer, group, options.step) {}

  Progress train() {
    start();
    while (progress_.fraction < 1) {
      const Tensor loss = take_step();
      const bool last = progress_.fraction >= 1;
      const bool logs = last || progress_.step == 1 || progress_.step % options_.log_every == 0;
      const bool validates = options_.validation != nullptr && (last || validation_is_due());
      if (logs) log(loss);
      if (last || progress_.step % options_.checkpoint_every == 0) checkpoint();
      if (validates) validate();
      if (logs || validates) report();
      if (profile_ && (last || progress_.step == resumed_at_.step + options_.profile_steps)) end_profile();
    }
    return progress_;
  }

 private:
  Device device() const { return optimizer_.parameters().values().device(); }
  bool is_on_gpu() const { return device().is_cuda(); }
  bool keeps_records() const { return !options_.folder.empty(); }

  io::Batch batch_of(io::BatchSource& source, Index epoch, Index index) const {
    return group_.agree_on([&] {
      const Span span(Work::data_wait, "wait for a batch");
      return source.batch(epoch, index);
    });
  }

  io::Batch next_batch() const {
    return batch_of(data_, batches_ / data_.batches_per_epoch(), batches_ % data_.batches_per_epoch());
  }

  double epochs() const { return static_cast<double>(batches_) / static_cast<double>(data_.batches_per_epoch()); }

  void start() {
    std::vector<std::filesystem::path> checkpoints;
    group_.agree([&] {
      if (keeps_records()) checkpoints = list_checkpoints(options_.folder);
      if (!checkpoints.empty() && !options_.restart)
        resumed_at_ = load_checkpoint(checkpoints.back(), model_, optimizer_);
    });
    progress_.step = resumed_at_.step;
    progress_.seconds = resumed_at_.seconds;
    batches_ = std::llround(resumed_at_.epochs * static_cast<double>(data_.batches_per_epoch()));
    update_fraction();
    if (progress_.fraction < 1) {
      // An epoch's short last batch is tuned now too, so that every checkpoint pins all choices.
      if (is_on_gpu()) step_.rehearse(batch_of(data_, 0, data_.batches_per_epoch() - 1));
      step_.rehearse(first_batch_.emplace(next_batch()));
      if (options_.validation != nullptr) rehearse_validation();
    }

    group_.on_root([&] {
      if (options_.on_start) options_.on_start(progress_);
      if (!keeps_records()) return;
      std::filesystem::create_directories(options_.folder);
      if (options_.restart) std::ranges::for_each(checkpoints, [](const auto& path) { std::filesystem::remove(path); });
      metrics_.emplace(options_.folder, progress_.step);
    });
    if (progress_.step == 0) checkpoint();
    if (options_.profile_steps > 0 && progress_.fraction < 1)
      profile_ = std::make_unique<Profile>(device());  // as the ranks leave a vote together
    started_ = Clock::now();
  }

  void end_profile() {
    const std::vector<Profile::Entry> entries = std::exchange(profile_, nullptr)->entries();
    const std::string tables = write_profile(options_.folder, entries, group_);
    if (options_.on_profile) group_.on_root([&] { options_.on_profile(tables); });
  }

  Tensor take_step() {
    if (profile_) profile_->set_step(progress_.step + 1);
    const Span span(Work::step, "step", &device().stream());
    const io::Batch batch = first_batch_ ? *first_batch_ : next_batch();
    first_batch_.reset();
    progress_.learning_rate = optimizer_.base_rate() * options_.schedule.factor(progress_.step, progress_.fraction);
    set_learning_rate();
    Tensor loss = step_(batch);

    progress_.epoch = batches_++ / data_.batches_per_epoch() + 1;
    ++progress_.step;
    samples_ += batch.global_samples;
    read_clock();
    update_fraction();
    if (profile_) profile_->set_step(0);
    return loss;
  }

  void set_learning_rate() {
    const InLayer in_layer("optimizer");
    optimizer_.set_learning_rate(static_cast<float>(progress_.learning_rate));
  }

  void read_clock() {
    const double elapsed = std::chrono::duration<double>(Clock::now() - started_).count();
    progress_.seconds = resumed_at_.seconds + elapsed;
    progress_.samples_per_second = static_cast<double>(samples_) / elapsed;
  }

  void update_fraction() {
    if (options_.time_budget) {
      // By one clock, or the ranks would differ on the learning rate and on when to stop.
      progress_.fraction = group_.broadcast(progress_.seconds) / *options_.time_budget;
    } else if (options_.epochs) {
      progress_.fraction = *options_.epochs > 0 ? epochs() / static_cast<double>(*options_.epochs) : 1;
    } else {
      progress_.fraction =
          options_.steps > 0 ? static_cast<double>(progress_.step) / static_cast<double>(options_.steps) : 1;
    }
  }

  /// At the end of each epoch, or of every few where they are so short that validating would take over.
  bool validation_is_due() const {
    const Index steps = options_.epochs ? *options_.epochs * data_.batches_per_epoch() : options_.steps;
    const Index fewest_steps = options_.time_budget ? 100 : std::clamp<Index>(steps / 20, 1, 100);
    return batches_ % round_up(fewest_steps, data_.batches_per_epoch()) == 0;
  }

  void log(const Tensor& loss) {
    const Span span(Work::records, "log", &device().stream());
    progress_.loss = group_.sum(loss.item());
    if (!std::isfinite(progress_.loss)) fail_diverged(progress_.step);
    read_clock();  // now that the device has caught up
    group_.on_root([&] {
      if (metrics_) metrics_->log_step(progress_);
    });
  }

  Tensor validation_loss(const io::Batch& batch) const {
    const NoGradient no_gradient;
    model_.set_training(false);
    return options_.step.loss(model_, batch);
  }

  void rehearse_validation() const {
    for (const Index index : {options_.validation->batches_per_epoch() - 1, Index{0}}) {
      if (index > 0 && !is_on_gpu()) continue;
      const io::Batch batch = batch_of(*options_.validation, 0, index);
      tune_together(group_, batch.input.device(), [&] { validation_loss(batch); });
    }
  }

  void validate() {
    const Span span(Work::records, "validation", &device().stream());
    double weighted = 0;
    double values = 0;
    for (Index index = 0; index < options_.validation->batches_per_epoch(); ++index) {
      const io::Batch batch = batch_of(*options_.validation, 0, index);
      group_.agree([&] { weighted += validation_loss(batch).item() * static_cast<double>(batch.global_values); });
      values += static_cast<double>(batch.global_values);
    }
    const double loss = group_.sum(weighted / values);
    if (!std::isfinite(loss)) {
      if (progress_.validation_loss) fail_diverged(progress_.step);
      fail(
          "The validation loss is not finite at step {}. Either training diverged, or the validation data is not in "
          "the units of the training data.",
          progress_.step);
    }
    progress_.validation_loss = loss;
    group_.on_root([&] {
      if (metrics_) metrics_->log_validation(progress_, loss);
    });
  }

  void report() const {
    if (options_.on_progress) group_.on_root([&] { options_.on_progress(progress_); });
  }

  void checkpoint() const {
    if (!keeps_records()) return;
    const Span span(Work::records, "checkpoint", &device().stream());
    const RunPosition position{.step = progress_.step, .epochs = epochs(), .seconds = progress_.seconds};
    group_.on_root([&] {
      save_checkpoint(options_.folder, model_, optimizer_, position, options_.checkpoint_metadata);
      if (options_.on_checkpoint && progress_.step > 0) options_.on_checkpoint();
    });
  }

  Module& model_;
  Optimizer& optimizer_;
  io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  TrainingStep step_;

  Progress progress_;
  RunPosition resumed_at_;
  Clock::time_point started_;
  Index batches_ = 0;  // of the present size, that would have led here
  Index samples_ = 0;
  std::optional<io::Batch> first_batch_;  // taken for the rehearsal; a source need not give a batch twice
  std::optional<MetricsLog> metrics_;
  std::unique_ptr<Profile> profile_;
};

}  // namespace

Progress fit(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options) {
  require(data.batches_per_epoch() > 0, "fit: the data has no batches.");
  require(options.log_every > 0 && options.checkpoint_every > 0 && options.time_budget.value_or(1) > 0,
          "fit: log_every, checkpoint_every and a time budget must be positive.");
  require(options.profile_steps <= 0 || !options.folder.empty(), "fit: a profile needs a folder.");
  return Run(model, optimizer, data, group, options).train();
}

}  // namespace whorl::nn
