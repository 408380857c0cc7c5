#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/nn/modules/replicas.h>
#include <whorl/nn/train/auto_precision_step.h>
#include <whorl/nn/train/best_model.h>
#include <whorl/nn/train/fit.h>
#include <whorl/nn/train/notice.h>
#include <whorl/nn/train/pause.h>
#include <whorl/nn/train/profile_report.h>
#include <whorl/nn/train/progress_tracker.h>
#include <whorl/nn/train/run_identity.h>
#include <whorl/nn/train/run_records.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::nn {
namespace {

constexpr double most_seconds_between_checkpoints = 300;

std::vector<Optimizer*> optimizers_of(const std::vector<Objective>& objectives) {
  std::vector<Optimizer*> optimizers;
  optimizers.reserve(objectives.size());
  for (const Objective& objective : objectives) optimizers.push_back(&objective.optimizer);
  return optimizers;
}

/// One call of `fit`.
class TrainingLoop {
 public:
  TrainingLoop(Module& model, const std::vector<Objective>& objectives, io::BatchSource& data, const dist::Group& group,
               const FitOptions& options)
      : model_(model),
        average_(optimizers_of(objectives), options.average),
        state_{.model = model, .optimizers = optimizers_of(objectives), .average = &average_},
        data_(data),
        group_(group),
        options_(options),
        tracker_(progress_, data, group, options),
        step_(model, objectives, group, options.step),
        records_(state_, group, options),
        best_(model, group, options) {}

  Progress train() {
    const dist::detail::StallGuard stall_guard;
    start();
    if (!is_paused()) pause_if_far_enough();
    while (progress_.fraction < 1 && !is_paused()) {
      check_precision();
      const Tensor loss = take_step();
      const bool last = progress_.fraction >= 1;
      const bool logs = last || progress_.step == 1 || progress_.step % options_.log_every == 0;
      const bool saves = last || progress_.step % options_.checkpoint_every == 0 || (logs && is_checkpoint_overdue());
      const bool validates = tracker_.is_validation_due();
      // Reading the loss waits for a GPU.
      if (logs || saves || progress_.step == saved_step_ + 1 || !device().is_cuda()) read_loss(loss);
      if (logs) log(last || progress_.step % (10 * options_.log_every) == 0);
      if (last && !validates) check_latest_update();
      if (saves) checkpoint();
      if (validates) validate();
      if (!is_paused()) pause_if_far_enough();
      if (!last && !is_paused()) poll_for_pause(tracker_.is_out_of_time());
      if (is_paused() && !saves) checkpoint();
      if (logs || validates) report();
      if (profile_ && (last || is_paused() || tracker_.new_steps() == options_.profile_steps)) end_profile();
    }
    if (progress_.paused_by == "pause-at") validate_provisionally();
    progress_.best_step = best_.chosen_step();
    if (options_.restore_best) {
      average_.swap();
      best_.restore();
    }
    return progress_;
  }

 private:
  Device device() const { return state_.optimizers.front()->parameters().values().device(); }
  bool is_paused() const { return !progress_.paused_by.empty(); }

  io::Batch batch_of(io::BatchSource& source, Index epoch, Index index) const {
    return group_.agree_on([&] {
      const Span span(Work::data_wait, "wait for a batch");
      return source.batch(epoch, index);
    });
  }

  io::Batch next_batch() const {
    const Index taken = tracker_.batches();
    return batch_of(data_, taken / data_.batches_per_epoch(), taken % data_.batches_per_epoch());
  }

  /// Loads the folder's latest checkpoint, once it is known to belong to this run. Returns nothing for a new run.
  std::optional<RunPosition> resume() {
    std::optional<Checkpoint> latest = records_.find_latest();
    identity_ = std::make_unique<RunIdentity>(state_, data_, group_, options_);
    if (!latest) return std::nullopt;
    const Metadata earlier = latest->contents.metadata;
    if (!identity_->require_same(earlier, [&](const io::Batch& batch) { return step_.evaluate(batch); })) {
      notify(
          fmt::format("Warning: the run in {} is from an earlier Whorl, and does not record its data. From now on it "
                      "takes only the present data.",
                      options_.folder.string()));
    }
    const RunPosition position = load_checkpoint(std::move(*latest), state_, group_);
    identity_->require_same_function(earlier);
    return position;
  }

  void start() {
    const std::optional<RunPosition> resumed = resume();
    const RunPosition position = resumed.value_or(RunPosition());
    saved_step_ = position.step;
    saved_seconds_ = position.seconds;
    tracker_.resume_at(position);
    if (position.step > 0 && position.precision == Precision::fp32) step_.resume_in_fp32();
    const bool has_room_for_fp32 = progress_.fraction >= 1 || dry_run();
    progress_.precision = step_.precision();

    if (options_.on_start) group_.on_root([&] { options_.on_start(progress_); });
    if (!has_room_for_fp32) {
      notify(
          fmt::format("Warning: even one sample does not fit in memory in fp32, so this run stays in bf16. A smaller "
                      "{}, {} or {} would make room.",
                      "crop"_option, "split-domain"_option, "recompute"_option));
    } else if (step_.micro_batch() != options_.step.micro_batch) {
      notify(fmt::format("Each step is taken with {} {}, so that it also fits in memory in fp32.", "micro-batch"_option,
                         step_.micro_batch()));
    }
    validated_step_ = records_.open(progress_.step);
    if (!resumed) best_.start_afresh();
    if (progress_.step == 0) checkpoint();
    if (options_.validation != nullptr) validate_start(resumed.has_value());
    // The ranks have just left a collective call together, so their profiles start at about the same time.
    if (options_.profile_steps > 0 && progress_.fraction < 1) profile_ = std::make_unique<Profile>(device());
    tracker_.start_clock();
  }

  /// Validates what the coming steps must beat: the best weights so far, by the present validation data and loss. The
  /// weights that this call starts from are validated too, unless an earlier call has dealt with them.
  void validate_start(bool is_resumed) {
    const bool has_best = is_resumed && best_.resume(/*has_validated_steps=*/validated_step_ > 0);
    const bool has_changed = has_best && best_.measure_again([&] { return measure_validation(); });
    const bool was_missed = validated_step_ != progress_.step && (progress_.step == 0 || tracker_.is_validation_due());
    if (!is_paused() && (!has_best || has_changed || was_missed)) validate();
    if (options_.validation == &data_) batch_is_unused_ = false;  // validation has taken other batches since
  }

  /// Tunes for every shape that the run may meet, so that every checkpoint pins all choices of kernels. That includes
  /// an epoch's short last batch. Returns false if only the fallback to fp32 does not fit in memory.
  bool dry_run() {
    std::vector<io::Batch> batches;  // a dry run reads no values, so a batch may be out of date
    const Index last_batch = data_.batches_per_epoch() - 1;
    const bool starts_with_last = tracker_.batches() % data_.batches_per_epoch() == last_batch;
    if (device().is_cuda()) batches.push_back(batch_of(data_, 0, starts_with_last ? 0 : last_batch));
    batches.push_back(batch_ = next_batch());
    batch_is_unused_ = true;
    identity_->note(batch_, /*is_first=*/tracker_.batches() == 0);
    require(!model_.has_automatic_precision() || batch_.input.dtype() != DType::bfloat16,
            "fit: automatic precision needs batches that are not rounded. Leave the loader's input_type at float32.");

    const bool has_room_for_fp32 = step_.dry_run(batches);
    if (io::BatchSource* const validation = options_.validation) {
      const Index last = validation->batches_per_epoch() - 1;
      if (last > 0 && device().is_cuda()) step_.dry_run_evaluation(batch_of(*validation, 0, last));
      step_.dry_run_evaluation(batch_of(*validation, 0, 0));
    }
    return has_room_for_fp32;
  }

  /// Measures on the batch that comes next, so that a run decides alike whichever checkpoint it resumes from.
  void check_precision() {
    progress_.rounding.reset();
    if (!step_.is_check_due(progress_.step + 1)) return;
    if (!std::exchange(batch_is_unused_, true)) batch_ = next_batch();
    const Span span(Work::records, "precision", &device().stream());
    if (!options_.step.global_statistics) broadcast_statistics(model_, group_);
    const double rounding = step_.check_rounding(batch_);
    progress_.rounding = rounding;
    if (step_.precision() == progress_.precision) return;
    progress_.precision = step_.precision();
    notify(fmt::format("From step {} on, training is in fp32: the rounding of bf16 changes the loss by {:.1f}%.",
                       progress_.step + 1, 100 * rounding));
  }

  Tensor take_step() {
    if (profile_) profile_->set_step(progress_.step + 1);
    const Span span(Work::step, "step", &device().stream());
    if (!std::exchange(batch_is_unused_, false)) batch_ = next_batch();
    set_learning_rate();
    Tensor loss = step_(options_.curriculum ? options_.curriculum(batch_, progress_.fraction) : batch_);
    tracker_.count_step(batch_.global_samples);
    average_.update(progress_.step);
    if (profile_) profile_->set_step(0);
    return loss;
  }

  void set_learning_rate() {
    rate_factor_ = options_.schedule.factor(progress_.step, progress_.fraction);
    progress_.learning_rate = state_.optimizers.front()->base_rate() * rate_factor_;
    const LayerScope in_layer("optimizer");
    for (Optimizer* optimizer : state_.optimizers)
      optimizer->set_learning_rate(static_cast<float>(optimizer->base_rate() * rate_factor_));
  }

  void pause_if_far_enough() {
    if (progress_.fraction < 1 && progress_.fraction >= options_.pause_at) progress_.paused_by = "pause-at";
  }

  /// Pauses all ranks if any has caught a signal or is out of time, and returns whether it did.
  bool poll_for_pause(bool is_out_of_time) {
    constexpr int out_of_time = 1000;  // higher than any signal's number
    const int cause = group_.max(std::max(detail::take_pause_signal(), is_out_of_time ? out_of_time : 0));
    if (cause != 0) progress_.paused_by = cause == out_of_time ? "max-time" : detail::signal_name(cause);
    return cause != 0;
  }

  /// Ends the run, because the weights after `step` give a loss that is not finite. A checkpoint of them is discarded.
  [[noreturn]] void stop_diverged(Index step) {
    if (step == saved_step_ && records_.discard_latest()) on_checkpoint();
    fail_diverged(progress_.step);
  }

  /// Checks that the latest update has not ruined the weights, which otherwise only the next step would show.
  void check_latest_update() {
    if (!batch_.input.defined()) batch_ = next_batch();
    if (!std::isfinite(group_.sum(step_.evaluate(batch_)))) stop_diverged(progress_.step);
  }

  void read_loss(const Tensor& loss) {
    const Span span(Work::records, "loss", &device().stream());
    progress_.loss = group_.sum(loss.item());
    if (!std::isfinite(progress_.loss)) stop_diverged(progress_.step - 1);
    tracker_.read_clock();  // now that the device has caught up
  }

  void log(bool with_checksum) {
    const Span span(Work::records, "log", &device().stream());
    progress_.terms = step_.terms();
    for (auto& [name, value] : progress_.terms) value = group_.sum(value);
    progress_.metrics.clear();
    for (const Optimizer* optimizer : state_.optimizers)
      std::ranges::move(optimizer->metrics(optimizer->base_rate() * rate_factor_),
                        std::back_inserter(progress_.metrics));
    records_.log_step(progress_, with_checksum ? checksum_of_replicas() : "");
  }

  std::string checksum_of_replicas() const {
    std::string checksums;
    for (const Optimizer* optimizer : state_.optimizers)
      checksums += require_equal_replicas(optimizer->parameters(), group_);
    return checksums;
  }

  /// Returns nothing if a signal pauses the run meanwhile.
  std::optional<Validation> measure_validation() {
    const Span span(Work::records, "validation", &device().stream());
    if (!options_.step.global_statistics) broadcast_statistics(model_, group_);
    double weighted = 0;
    double values = 0;
    ProgressMeter meter("Validating", options_.validation->batches_per_epoch());
    for (Index index = 0; index < options_.validation->batches_per_epoch(); ++index) {
      // SIGKILL may be close behind; the next call of `fit` validates first.
      if (poll_for_pause(/*is_out_of_time=*/false)) return std::nullopt;
      const io::Batch batch = batch_of(*options_.validation, 0, index);
      weighted += step_.evaluate(batch) * static_cast<double>(batch.global_values);
      values += static_cast<double>(batch.global_values);
      meter.advance();
    }
    return Validation{.loss = group_.sum(values > 0 ? weighted / values : 0), .values = values};
  }

  void validate() {
    const WeightAverage::Applied averaged(average_);
    const std::optional<Validation> validation = measure_validation();
    if (!validation) return;
    if (!std::isfinite(validation->loss)) {
      if (progress_.step == 0) return;  // random weights may overflow where trained ones do not
      check_latest_update();
      fail(
          "The validation loss is not finite at step {}, though the training loss is. Is the validation data in the "
          "same units?",
          progress_.step);
    }
    best_.offer(progress_.step, *validation);
    validated_step_ = progress_.step;
    progress_.validation_loss = validation->loss;
    progress_.best_step = best_.chosen_step();
    records_.log_validation(progress_, validation->loss);
  }

  /// A run that is paused to be judged competes with its latest weights too.
  void validate_provisionally() {
    if (options_.validation == nullptr || validated_step_ == progress_.step) return;
    const WeightAverage::Applied averaged(average_);
    const std::optional<Validation> validation = measure_validation();
    if (validation && std::isfinite(validation->loss))
      best_.offer(progress_.step, *validation, /*is_provisional=*/true);
  }

  bool is_checkpoint_overdue() const {
    return group_.broadcast(progress_.seconds - saved_seconds_ > most_seconds_between_checkpoints);
  }

  void checkpoint() {
    const Span span(Work::records, "checkpoint", &device().stream());
    checksum_of_replicas();
    saved_step_ = progress_.step;
    saved_seconds_ = progress_.seconds;
    if (options_.folder.empty()) return;
    records_.save({.step = progress_.step,
                   .epochs = tracker_.epochs(),
                   .seconds = progress_.seconds,
                   .precision = step_.precision()},
                  identity_->metadata());
    if (progress_.step > 0) on_checkpoint();
  }

  void on_checkpoint() {
    best_.on_checkpoint();
    if (options_.on_checkpoint) group_.on_root(options_.on_checkpoint);
  }

  void report() const {
    if (options_.on_progress) group_.on_root([&] { options_.on_progress(progress_); });
  }

  void notify(const std::string& text) const {
    group_.on_root([&] { detail::notify(options_, text); });
  }

  void end_profile() {
    const std::vector<Profile::Entry> entries = std::exchange(profile_, nullptr)->entries();
    const std::string tables = write_profile(options_.folder, entries, group_);
    if (options_.on_profile) group_.on_root([&] { options_.on_profile(tables); });
  }

  Module& model_;
  WeightAverage average_;
  TrainingState state_;
  io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  Progress progress_;
  ProgressTracker tracker_;
  AutoPrecisionStep step_;
  RunRecords records_;
  BestModel best_;
  std::unique_ptr<RunIdentity> identity_;

  io::Batch batch_;
  bool batch_is_unused_ = false;  // `batch_` was taken ahead of its step, and a source need not give a batch twice
  double rate_factor_ = 1;
  Index saved_step_ = 0;
  double saved_seconds_ = 0;
  Index validated_step_ = -1;
  std::unique_ptr<Profile> profile_;
};

}  // namespace

Progress fit(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options) {
  return fit(model, std::vector<Objective>{{.optimizer = optimizer}}, data, group, options);
}

Progress fit(Module& model, const std::vector<Objective>& objectives, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options) {
  require(!objectives.empty(), "fit: expected at least one optimiser.");
  require(data.batches_per_epoch() > 0, "fit: the data has no batches.");
  require(options.validation == nullptr || options.validation->batches_per_epoch() > 0,
          "fit: the validation data has no batches.");
  require(options.log_every > 0 && options.checkpoint_every > 0 && options.time_budget.value_or(1) > 0,
          "fit: log_every, checkpoint_every and a time budget must be positive.");
  require(options.profile_steps <= 0 || !options.folder.empty(), "fit: a profile needs a folder.");
  return TrainingLoop(model, objectives, data, group, options).train();
}

}  // namespace whorl::nn
