#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/nn/modules/replicas.h>
#include <whorl/nn/train/fit.h>
#include <whorl/nn/train/kernel_choices.h>
#include <whorl/nn/train/pause.h>
#include <whorl/nn/train/profile_report.h>
#include <whorl/nn/train/run_records.h>
#include <whorl/nn/train/step_precision.h>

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
        precision_(model, device(), group),
        step_(new_step()),
        records_(model, optimizer, group, options) {}

  Progress train() {
    const dist::detail::InStep in_step;
    start();
    if (owes_validation_) validate();
    if (!is_paused()) pause_if_far_enough();
    while (progress_.fraction < 1 && !is_paused()) {
      check_precision();
      const Tensor loss = take_step();
      const bool last = progress_.fraction >= 1;
      const bool logs = last || progress_.step == 1 || progress_.step % options_.log_every == 0;
      const bool saves = last || progress_.step % options_.checkpoint_every == 0;
      const bool validates = validation_is_due();
      // Reading the loss waits for a GPU.
      if (logs || saves || progress_.step == saved_step_ + 1 || !is_on_gpu()) read_loss(loss);
      if (logs) log(last || progress_.step % (10 * options_.log_every) == 0);
      if (last && !validates) try_weights();
      if (saves) checkpoint();
      if (validates) validate();
      if (!is_paused()) pause_if_far_enough();
      if (!last && !is_paused()) ask_for_pause(/*heeds_clock=*/true);
      if (is_paused() && !saves) checkpoint();
      if (logs || validates) report();
      if (profile_ && (last || is_paused() || progress_.step == resumed_at_.step + options_.profile_steps))
        end_profile();
    }
    return progress_;
  }

 private:
  Device device() const { return optimizer_.parameters().values().device(); }
  bool is_on_gpu() const { return device().is_cuda(); }
  bool is_paused() const { return !progress_.paused_by.empty(); }

  std::unique_ptr<TrainingStep> new_step() const {
    return std::make_unique<TrainingStep>(model_, optimizer_, group_, options_.step);
  }

  /// Lets go of the step's graphs and memory, which are those of one precision.
  void renew_step() {
    step_.reset();
    Pool::of(device()).trim();
    step_ = new_step();
  }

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
    resumed_at_ = records_.resume();
    saved_step_ = resumed_at_.step;
    progress_.step = resumed_at_.step;
    progress_.seconds = resumed_at_.seconds;
    batches_ = std::llround(resumed_at_.epochs * static_cast<double>(data_.batches_per_epoch()));
    progress_.epoch = divide_up(batches_, data_.batches_per_epoch());
    update_fraction();
    if (precision_.is_provisional() && progress_.step > 0 && resumed_at_.precision == Precision::fp32)
      precision_.settle_on(Precision::fp32);
    const bool has_room_for_fp32 = progress_.fraction >= 1 || dry_run();
    progress_.precision = precision_.current();

    if (options_.on_start) group_.on_root([&] { options_.on_start(progress_); });
    if (!has_room_for_fp32) {
      notify(
          "Warning: a step in fp32 does not fit in memory, so this run stays in bf16 even if that costs accuracy. A "
          "smaller --micro-batch would make room.");
    }
    owes_validation_ = !records_.open(progress_.step) && progress_.step > 0 && validation_is_due();
    if (progress_.step == 0) checkpoint();
    if (options_.profile_steps > 0 && progress_.fraction < 1)
      profile_ = std::make_unique<Profile>(device());  // as the ranks leave a vote together
    started_ = Clock::now();
  }

  /// Tunes all that the run may need, so that every checkpoint pins all choices. That includes an epoch's short last
  /// batch, and the fp32 step that bf16 may give way to. False if only that step does not fit.
  bool dry_run() {
    std::vector<io::Batch> batches;  // a dry run reads no values, so a batch may be out of date
    if (is_on_gpu()) batches.push_back(batch_of(data_, 0, data_.batches_per_epoch() - 1));
    batches.push_back(batch_ = next_batch());
    batch_is_unused_ = true;
    require(!model_.has_automatic_precision() || batch_.input.dtype() != DType::bfloat16,
            "fit: automatic precision needs batches that are not rounded. Leave the loader's input_type at float32.");

    // On the CPU, both precisions take the same memory and nothing is tuned.
    const bool has_room_for_fp32 = !precision_.is_provisional() || !is_on_gpu() || dry_run_fp32(batches);
    if (!has_room_for_fp32) {
      precision_.settle_on(Precision::bf16);
      rounded_throughout_.emplace(model_, Precision::bf16);
    }
    {
      const auto scope = precision_.apply();
      for (const io::Batch& batch : batches) dry_run_step(batch);
    }
    if (options_.validation != nullptr) dry_run_validation();
    return has_room_for_fp32;
  }

  void dry_run_step(const io::Batch& batch) {
    step_->dry_run(batch);
    if (precision_.is_provisional()) dry_run_evaluation(batch);  // for the checks
  }

  bool dry_run_fp32(const std::vector<io::Batch>& batches) {
    bool fits = true;
    try {
      for (const io::Batch& batch : batches) dry_run_step(batch);
    } catch (const OutOfMemory&) {
      fits = false;
    }
    renew_step();
    return fits;
  }

  /// On the batch that comes next, so that a run decides alike whichever checkpoint it goes on from.
  void check_precision() {
    progress_.rounding.reset();
    if (!precision_.is_check_due(progress_.step + 1)) return;
    if (!std::exchange(batch_is_unused_, true)) batch_ = next_batch();
    const Span span(Work::records, "precision", &device().stream());
    if (!options_.step.global_statistics) broadcast_statistics(model_, group_);
    const double rounding = precision_.rounding_in([&] { return loss_on(batch_); });
    progress_.rounding = rounding;
    if (rounding <= StepPrecision::tolerance) return;
    precision_.settle_on(Precision::fp32);
    progress_.precision = Precision::fp32;
    renew_step();
    notify(fmt::format("From step {} on, training is in fp32: the rounding of bf16 changes the loss by {:.1f}%.",
                       progress_.step + 1, 100 * rounding));
  }

  void notify(const std::string& text) const {
    group_.on_root([&] { options_.on_notice ? options_.on_notice(text) : fmt::print(stderr, "{}\n", text); });
  }

  void end_profile() {
    const std::vector<Profile::Entry> entries = std::exchange(profile_, nullptr)->entries();
    const std::string tables = write_profile(options_.folder, entries, group_);
    if (options_.on_profile) group_.on_root([&] { options_.on_profile(tables); });
  }

  Tensor take_step() {
    if (profile_) profile_->set_step(progress_.step + 1);
    const Span span(Work::step, "step", &device().stream());
    if (!std::exchange(batch_is_unused_, false)) batch_ = next_batch();
    progress_.learning_rate = optimizer_.base_rate() * options_.schedule.factor(progress_.step, progress_.fraction);
    set_learning_rate();
    const auto scope = precision_.apply();
    Tensor loss = (*step_)(batch_);

    progress_.epoch = batches_++ / data_.batches_per_epoch() + 1;
    ++progress_.step;
    samples_ += batch_.global_samples;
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
    if (options_.validation == nullptr) return false;
    if (progress_.fraction >= 1) return true;
    const Index steps = options_.epochs ? *options_.epochs * data_.batches_per_epoch() : options_.steps;
    const Index fewest_steps = options_.time_budget ? 100 : std::clamp<Index>(steps / 20, 1, 100);
    return batches_ % round_up(fewest_steps, data_.batches_per_epoch()) == 0;
  }

  void pause_if_far_enough() {
    if (progress_.fraction < 1 && progress_.fraction >= options_.pause_at) progress_.paused_by = "pause-at";
  }

  void ask_for_pause(bool heeds_clock) {
    constexpr int out_of_time = 1000;  // and no signal's number
    const bool is_late =
        heeds_clock && options_.max_time && Clock::now() - called_ >= std::chrono::duration<double>(*options_.max_time);
    const int cause = group_.max(std::max(detail::take_pause_signal(), is_late ? out_of_time : 0));
    if (cause != 0) progress_.paused_by = cause == out_of_time ? "max-time" : detail::signal_name(cause);
  }

  /// `steps` led to the weights that gave a loss that is not finite.
  [[noreturn]] void give_up(Index steps) {
    if (steps == saved_step_) records_.discard_latest();
    fail_diverged(progress_.step);
  }

  double loss_on(const io::Batch& batch) { return group_.sum(step_->evaluate(batch).item()); }

  /// Only the next step would otherwise show that the latest update has ruined them.
  void try_weights() {
    if (!batch_.input.defined()) batch_ = next_batch();
    if (!std::isfinite(loss_on(batch_))) give_up(progress_.step);
  }

  void read_loss(const Tensor& loss) {
    const Span span(Work::records, "loss", &device().stream());
    progress_.loss = group_.sum(loss.item());
    if (!std::isfinite(progress_.loss)) give_up(progress_.step - 1);
    read_clock();  // now that the device has caught up
  }

  void log(bool with_checksum) {
    const Span span(Work::records, "log", &device().stream());
    progress_.metrics = optimizer_.metrics(progress_.learning_rate);
    records_.log_step(progress_, with_checksum ? require_equal_replicas(optimizer_.parameters(), group_) : "");
  }

  void dry_run_evaluation(const io::Batch& batch) {
    tune_together(group_, batch.input.device(), [&] { step_->evaluate(batch); });
  }

  void dry_run_validation() {
    for (const Index index : {options_.validation->batches_per_epoch() - 1, Index{0}}) {
      if (index > 0 && !is_on_gpu()) continue;
      dry_run_evaluation(batch_of(*options_.validation, 0, index));
    }
  }

  void validate() {
    const Span span(Work::records, "validation", &device().stream());
    if (!options_.step.global_statistics) broadcast_statistics(model_, group_);
    double weighted = 0;
    double values = 0;
    for (Index index = 0; index < options_.validation->batches_per_epoch(); ++index) {
      ask_for_pause(/*heeds_clock=*/false);
      if (is_paused()) return;  // SIGKILL may be close behind; the next call validates first
      const io::Batch batch = batch_of(*options_.validation, 0, index);
      weighted += step_->evaluate(batch).item() * static_cast<double>(batch.global_values);
      values += static_cast<double>(batch.global_values);
    }
    const double loss = group_.sum(weighted / values);
    if (!std::isfinite(loss)) {
      try_weights();
      fail(
          "The validation loss is not finite at step {}, though the training loss is. Is the validation data in the "
          "same units?",
          progress_.step);
    }
    progress_.validation_loss = loss;
    records_.log_validation(progress_, loss);
  }

  void report() const {
    if (options_.on_progress) group_.on_root([&] { options_.on_progress(progress_); });
  }

  void checkpoint() {
    const Span span(Work::records, "checkpoint", &device().stream());
    require_equal_replicas(optimizer_.parameters(), group_);
    records_.save(
        {.step = progress_.step, .epochs = epochs(), .seconds = progress_.seconds, .precision = precision_.current()});
    saved_step_ = progress_.step;
  }

  Clock::time_point called_ = Clock::now();
  Module& model_;
  Optimizer& optimizer_;
  io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  StepPrecision precision_;
  std::optional<StepPrecision::Scope> rounded_throughout_;  // where memory is too short for fp32, even to validate
  std::unique_ptr<TrainingStep> step_;
  RunRecords records_;

  Progress progress_;
  RunPosition resumed_at_;
  Clock::time_point started_;
  Index batches_ = 0;  // of the present size, that would have led here
  Index samples_ = 0;
  io::Batch batch_;
  bool batch_is_unused_ = false;  // it was taken before its step, and a source need not give a batch twice
  Index saved_step_ = 0;
  bool owes_validation_ = false;  // which the call before this one did not finish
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
  return Run(model, optimizer, data, group, options).train();
}

}  // namespace whorl::nn
