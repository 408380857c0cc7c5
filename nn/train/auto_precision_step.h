// The training step of `fit`, with its choice of precision.
#pragma once

#include <whorl/nn/train/training_step.h>

#include <memory>
#include <optional>
#include <span>

namespace whorl::nn {

/// A `TrainingStep` that implements `Precision::automatic`: it runs in bf16 until the rounding shows in the loss, and
/// in fp32 from then on. Between steps such a model is in fp32, so that all validation losses are comparable. A model
/// in any other precision keeps it. All ranks must make the same calls.
class AutoPrecisionStep {
 public:
  /// The fraction of the loss by which bf16 may change it. For a squared error, the VRMSE changes by half as much.
  static constexpr double tolerance = 0.02;

  AutoPrecisionStep(Module& model, std::vector<Objective> objectives, const dist::Group& group, StepOptions options);

  /// Returns the precision of the next step.
  Precision precision() const { return precision_; }
  /// Stays in fp32 from the start, for a resumed run that has already taken steps in it.
  void resume_in_fp32();

  /// Allocates and tunes for batches of these shapes, in each precision that the run may use. Where fp32 needs it, the
  /// micro-batch shrinks. Returns false if not even one sample fits in fp32, in which case the model stays in bf16,
  /// even for validation.
  bool dry_run(std::span<const io::Batch> batches);
  /// Returns `StepOptions::micro_batch`, as the dry run has left it.
  Index micro_batch() const { return options_.micro_batch; }
  /// Allocates and tunes for `evaluate`.
  void dry_run_evaluation(const io::Batch& batch);

  /// Whether to call `check_rounding` before this step, counted from 1.
  bool is_check_due(Index step) const;
  /// Returns the fraction by which bf16 changes the batch's loss. Above `tolerance`, all later steps are in fp32.
  double check_rounding(const io::Batch& batch);

  /// Takes a step, and returns this rank's share of the loss.
  Tensor operator()(const io::Batch& batch);
  std::vector<std::pair<std::string, double>> terms() const { return step_->terms(); }
  /// Returns this rank's share of the loss, without learning. Waits for the device.
  double evaluate(const io::Batch& batch) { return step_->evaluate(batch).item(); }

 private:
  /// Sets a model's precision for a scope.
  class PrecisionScope {
   public:
    PrecisionScope(Module& model, Precision precision) : model_(model), outer_(model.precision()) {
      model.set_precision(precision);
    }
    ~PrecisionScope() { model_.set_precision(outer_); }
    PrecisionScope(const PrecisionScope&) = delete;
    PrecisionScope& operator=(const PrecisionScope&) = delete;

   private:
    Module& model_;
    Precision outer_;
  };

  Device device() const { return objectives_.front().optimizer.parameters().values().device(); }
  /// Fixes the precision for the rest of the run.
  void settle_on(Precision precision);
  /// Replaces the step, whose graphs and memory suit only one precision.
  void rebuild_step();
  void dry_run_in(Precision precision, std::span<const io::Batch> batches);
  bool dry_run_fits_in_fp32(std::span<const io::Batch> batches);
  /// Halves the micro-batch until a step fits in fp32. If none does, it changes nothing and returns false.
  bool make_room_for_fp32(std::span<const io::Batch> batches);

  Module& model_;
  std::vector<Objective> objectives_;
  const dist::Group& group_;
  StepOptions options_;
  bool has_fallen_back_ = false;  // an earlier call of this run changed to fp32
  bool may_fall_back_;            // the steps are in bf16, and may still change to fp32
  Precision precision_;
  std::optional<PrecisionScope> always_bf16_;
  std::unique_ptr<TrainingStep> step_;
};

}  // namespace whorl::nn
