#include <whorl/core/check.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/nn/modules/replicas.h>
#include <whorl/nn/train/auto_precision_step.h>
#include <whorl/nn/train/fit.h>
#include <whorl/nn/train/pause.h>
#include <whorl/nn/train/profile_report.h>
#include <whorl/nn/train/progress_tracker.h>
#include <whorl/nn/train/run_records.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::nn {
namespace {

/// One call of `fit`.
class TrainingLoop {
 public:
  TrainingLoop(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
               const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        data_(data),
        group_(group),
        options_(options),
        tracker_(progress_, data, group, options),
        step_(model, optimizer, group, options.step),
        records_(model, optimizer, group, options) {}

  Progress train() {
    const dist::detail::StallGuard stall_guard;
    start();
    if (missed_validation_) validate();
    if (!is_paused()) pause_if_far_enough();
    while (progress_.fraction < 1 && !is_paused()) {
      check_precision();
      const Tensor loss = take_step();
      const bool last = progress_.fraction >= 1;
      const bool logs = last || progress_.step == 1 || progress_.step % options_.log_every == 0;
      const bool saves = last || progress_.step % options_.checkpoint_every == 0;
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
    return progress_;
  }

 private:
  Device device() const { return optimizer_.parameters().values().device(); }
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

  void start() {
    const RunPosition position = records_.resume();
    saved_step_ = position.step;
    tracker_.resume_at(position);
    if (position.step > 0 && position.precision == Precision::fp32) step_.resume_in_fp32();
    const bool has_room_for_fp32 = progress_.fraction >= 1 || dry_run();
    progress_.precision = step_.precision();

    if (options_.on_start) group_.on_root([&] { options_.on_start(progress_); });
    if (!has_room_for_fp32) {
      notify(fmt::format(
          "Warning: a step in fp32 does not fit in memory, so this run stays in bf16 even if that costs accuracy. A "
          "smaller {} would make room.",
          "micro-batch"_option));
    }
    missed_validation_ = !records_.open(progress_.step) && progress_.step > 0 && tracker_.is_validation_due();
    if (progress_.step == 0) checkpoint();
    // The ranks have just left a collective call together, so their profiles start at about the same time.
    if (options_.profile_steps > 0 && progress_.fraction < 1) profile_ = std::make_unique<Profile>(device());
    tracker_.start_clock();
  }

  /// Tunes for every shape that the run may meet, so that every checkpoint pins all choices of kernels. That includes
  /// an epoch's short last batch. Returns false if only the fallback to fp32 does not fit in memory.
  bool dry_run() {
    std::vector<io::Batch> batches;  // a dry run reads no values, so a batch may be out of date
    if (device().is_cuda()) batches.push_back(batch_of(data_, 0, data_.batches_per_epoch() - 1));
    batches.push_back(batch_ = next_batch());
    batch_is_unused_ = true;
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
    Tensor loss = step_(batch_);
    tracker_.count_step(batch_.global_samples);
    if (profile_) profile_->set_step(0);
    return loss;
  }

  void set_learning_rate() {
    progress_.learning_rate = optimizer_.base_rate() * options_.schedule.factor(progress_.step, progress_.fraction);
    const LayerScope in_layer("optimizer");
    optimizer_.set_learning_rate(static_cast<float>(progress_.learning_rate));
  }

  void pause_if_far_enough() {
    if (progress_.fraction < 1 && progress_.fraction >= options_.pause_at) progress_.paused_by = "pause-at";
  }

  /// Pauses all ranks if any has caught a signal or is out of time.
  void poll_for_pause(bool is_out_of_time) {
    constexpr int out_of_time = 1000;  // higher than any signal's number
    const int cause = group_.max(std::max(detail::take_pause_signal(), is_out_of_time ? out_of_time : 0));
    if (cause != 0) progress_.paused_by = cause == out_of_time ? "max-time" : detail::signal_name(cause);
  }

  /// Ends the run, because the weights after `step` give a loss that is not finite. A checkpoint of them is discarded.
  [[noreturn]] void stop_diverged(Index step) {
    if (step == saved_step_) records_.discard_latest();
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
    progress_.metrics = optimizer_.metrics(progress_.learning_rate);
    records_.log_step(progress_, with_checksum ? require_equal_replicas(optimizer_.parameters(), group_) : "");
  }

  void validate() {
    const Span span(Work::records, "validation", &device().stream());
    if (!options_.step.global_statistics) broadcast_statistics(model_, group_);
    double weighted = 0;
    double values = 0;
    for (Index index = 0; index < options_.validation->batches_per_epoch(); ++index) {
      poll_for_pause(/*is_out_of_time=*/false);
      if (is_paused()) return;  // SIGKILL may be close behind; the next call of `fit` validates first
      const io::Batch batch = batch_of(*options_.validation, 0, index);
      weighted += step_.evaluate(batch) * static_cast<double>(batch.global_values);
      values += static_cast<double>(batch.global_values);
    }
    const double loss = group_.sum(weighted / values);
    if (!std::isfinite(loss)) {
      check_latest_update();
      fail(
          "The validation loss is not finite at step {}, though the training loss is. Is the validation data in the "
          "same units?",
          progress_.step);
    }
    progress_.validation_loss = loss;
    records_.log_validation(progress_, loss);
  }

  void checkpoint() {
    const Span span(Work::records, "checkpoint", &device().stream());
    require_equal_replicas(optimizer_.parameters(), group_);
    records_.save({.step = progress_.step,
                   .epochs = tracker_.epochs(),
                   .seconds = progress_.seconds,
                   .precision = step_.precision()});
    saved_step_ = progress_.step;
  }

  void report() const {
    if (options_.on_progress) group_.on_root([&] { options_.on_progress(progress_); });
  }

  void notify(const std::string& text) const {
    group_.on_root([&] { options_.on_notice ? options_.on_notice(text) : fmt::print(stderr, "{}\n", text); });
  }

  void end_profile() {
    const std::vector<Profile::Entry> entries = std::exchange(profile_, nullptr)->entries();
    const std::string tables = write_profile(options_.folder, entries, group_);
    if (options_.on_profile) group_.on_root([&] { options_.on_profile(tables); });
  }

  Module& model_;
  Optimizer& optimizer_;
  io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  Progress progress_;
  ProgressTracker tracker_;
  AutoPrecisionStep step_;
  RunRecords records_;

  io::Batch batch_;
  bool batch_is_unused_ = false;  // `batch_` was taken ahead of its step, and a source need not give a batch twice
  Index saved_step_ = 0;
  bool missed_validation_ = false;  // the previous call of `fit` ended before it had validated its last step
  std::unique_ptr<Profile> profile_;
};

}  // namespace

Progress fit(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options) {
  require(data.batches_per_epoch() > 0, "fit: the data has no batches.");
  require(options.validation == nullptr || options.validation->batches_per_epoch() > 0,
          "fit: the validation data has no batches.");
  require(options.log_every > 0 && options.checkpoint_every > 0 && options.time_budget.value_or(1) > 0,
          "fit: log_every, checkpoint_every and a time budget must be positive.");
  require(options.profile_steps <= 0 || !options.folder.empty(), "fit: a profile needs a folder.");
  return TrainingLoop(model, optimizer, data, group, options).train();
}

}  // namespace whorl::nn
