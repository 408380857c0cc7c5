#include <whorl/core/error.h>
#include <whorl/core/memory/pool.h>
#include <whorl/nn/train/auto_precision_step.h>
#include <whorl/nn/train/kernel_choices.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace whorl::nn {

AutoPrecisionStep::AutoPrecisionStep(Module& model, std::vector<Objective> objectives, const dist::Group& group,
                                     StepOptions options)
    : model_(model),
      objectives_(std::move(objectives)),
      group_(group),
      options_(std::move(options)),
      may_fall_back_(group.max(model.has_automatic_precision() && has_fast_bf16(device()) ? 0 : 1) == 0),
      precision_(may_fall_back_ ? Precision::bf16 : model.precision()),
      step_(std::make_unique<TrainingStep>(model, objectives_, group, options_)) {}

void AutoPrecisionStep::resume_in_fp32() {
  has_fallen_back_ = may_fall_back_;
  if (may_fall_back_) settle_on(Precision::fp32);
}

void AutoPrecisionStep::settle_on(Precision precision) {
  precision_ = precision;
  may_fall_back_ = false;
}

void AutoPrecisionStep::rebuild_step() {
  step_.reset();
  Pool::of(device()).trim();
  step_ = std::make_unique<TrainingStep>(model_, objectives_, group_, options_);
}

bool AutoPrecisionStep::dry_run(std::span<const io::Batch> batches) {
  // On the CPU, both precisions take the same memory and nothing is tuned.
  const bool is_automatic = device().is_cuda() && (may_fall_back_ || has_fallen_back_);
  const bool has_room_for_fp32 = !is_automatic || make_room_for_fp32(batches);
  if (!has_room_for_fp32 && may_fall_back_) {
    settle_on(Precision::bf16);
    always_bf16_.emplace(model_, Precision::bf16);
  }
  dry_run_in(precision_, batches);
  return has_room_for_fp32;
}

void AutoPrecisionStep::dry_run_in(Precision precision, std::span<const io::Batch> batches) {
  const PrecisionScope scope(model_, precision);
  for (const io::Batch& batch : batches) {
    step_->dry_run(batch);
    if (may_fall_back_) dry_run_evaluation(batch);  // for `check_rounding`
  }
}

bool AutoPrecisionStep::dry_run_fits_in_fp32(std::span<const io::Batch> batches) {
  try {
    dry_run_in(model_.precision(), batches);
    return true;
  } catch (const OutOfMemory&) {
    return false;
  }
}

bool AutoPrecisionStep::make_room_for_fp32(std::span<const io::Batch> batches) {
  const Index given = options_.micro_batch;
  Index samples = 0;
  for (const io::Batch& batch : batches) samples = std::max(samples, batch.input.shape().n);
  samples = group_.max(static_cast<int>(given > 0 ? std::min(samples, given) : samples));
  bool fits = dry_run_fits_in_fp32(batches);
  while (!fits && samples > 1) {
    options_.micro_batch = samples = divide_up(samples, 2);
    rebuild_step();
    fits = dry_run_fits_in_fp32(batches);
  }
  if (!fits) options_.micro_batch = given;
  rebuild_step();
  return fits;
}

void AutoPrecisionStep::dry_run_evaluation(const io::Batch& batch) {
  tune_together(group_, batch.input.device(), [&] { step_->evaluate(batch); });
}

// A check costs two forward passes, and an error falls ever more slowly, so the checks thin out: steps 1, 10, 20, 30,
// 40, 60, 80, 120, 160, 240, and then every 320th. The first step counts, since cae starts from a POD that may be good.
bool AutoPrecisionStep::is_check_due(Index step) const {
  const auto tens = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(step) / 20));
  return may_fall_back_ && (step == 1 || step % (10 * std::clamp<Index>(tens, 1, 32)) == 0);
}

// Comparing losses, not outputs, covers whatever the loss does to the rounding: derivatives and rollouts amplify it.
// Either sign counts, since weights that were trained in bf16 can come to rely on being rounded.
double AutoPrecisionStep::check_rounding(const io::Batch& batch) {
  const auto loss_in = [&](Precision precision) {
    const PrecisionScope scope(model_, precision);
    return group_.sum(evaluate(batch));
  };
  const double exact = loss_in(model_.precision());
  const double change = std::abs(loss_in(precision_) - exact);
  const double rounding = change > 0 && std::isfinite(exact) ? change / std::abs(exact) : 0;
  if (rounding > tolerance) {
    settle_on(Precision::fp32);
    rebuild_step();
  }
  return rounding;
}

Tensor AutoPrecisionStep::operator()(const io::Batch& batch) {
  const PrecisionScope scope(model_, precision_);
  return (*step_)(batch);
}

}  // namespace whorl::nn
