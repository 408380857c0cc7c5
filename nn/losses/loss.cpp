#include <whorl/core/profile.h>
#include <whorl/kernels/loss/op.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/reduce_steps.h>

#include <algorithm>

namespace whorl {

namespace {

/// The memory of the 1 that starts this thread's backward pass. A loss that is handed it needs no scaling.
thread_local const void* unit_seed = nullptr;

}  // namespace

void backward(const Tensor& loss) {
  require(loss.size() == 1, "backward: expected a single value, not the shape {}.", loss.shape());
  const Tensor one = loss.sibling(loss.shape());
  {
    const LayerScope in_layer("loss", /*backward=*/true);
    nn::fill(one, 1);
  }
  unit_seed = one.data();
  const std::unique_ptr<const void*, void (*)(const void**)> forget(&unit_seed,
                                                                    [](const void** seed) { *seed = nullptr; });
  backward(loss, one);
}

namespace nn {
namespace {

using kernels::run;

Tensor mean_penalty(std::string_view op, kernels::loss::Kind kind, float delta, const Tensor& prediction,
                    const io::Batch& batch, double fraction = 1) {
  require_together(op, prediction, batch.target);
  require(kind != kernels::loss::Kind::huber || delta > 0, "huber: delta must be positive, not {}.", delta);
  const Tensor target = cast(batch.target, widened(prediction.dtype()));
  require(prediction.shape() == target.shape(), "{}: expected equal shapes, not {} and {}.", op, prediction.shape(),
          target.shape());
  if (batch.mask.defined()) require_same_shape(op, target, batch.mask);
  if (target.requires_gradient() && prediction.dtype() != target.dtype()) {
    return mean_penalty(op, kind, delta, cast(prediction, target.dtype()), batch, fraction);
  }
  const double scale = fraction / static_cast<double>(std::max<Index>(batch.global_values, 1));
  const Tensor count = batch.global_values == 0 ? batch.count : Tensor();
  require(
      !count.defined() || (count.size() == 1 && count.dtype() == target.dtype() && count.device() == target.device()),
      "{}: a batch's count must be one number of the target's type, on its device.", op);
  const auto problem = [kind, delta, scale, mask = batch.mask, count](const Tensor& of, const Tensor& against) {
    return kernels::loss::Problem{.kind = kind,
                                  .delta = delta,
                                  .scale = scale,
                                  .prediction = of,
                                  .target = against,
                                  .mask = mask,
                                  .count = count};
  };

  Tensor loss = target.sibling({});
  for (const Tensor* samples : {&batch.input, &target, &prediction}) {
    if (samples->placement().part) loss = loss.with_placement(samples->placement().summed());
  }
  Tensor gradient;
  if (fuses(prediction) && prediction.requires_gradient() && !NoGradient::active()) {
    gradient = prediction.sibling(prediction.shape());
    run(kernels::loss::WithGradient{.problem = problem(prediction, target), .loss = loss, .dprediction = gradient});
  } else {
    run(kernels::loss::Forward{.problem = problem(prediction, target), .loss = loss});
  }
  return record_placed(
      loss, std::array{prediction, target}, [problem, a = prediction, b = target, gradient](const Tensor& dloss) {
        if (gradient.defined() && dloss.data() == unit_seed) {
          pass_gradient(Gradient(a), gradient);
        } else if (const Gradient da(a); da) {
          run(kernels::loss::Backward{.problem = problem(a, b), .dloss = dloss, .dprediction = da.output()});
        }
        // The penalties are even, so the target's gradient is the prediction's with the two swapped.
        if (const Gradient db(b); db)
          run(kernels::loss::Backward{.problem = problem(b, a), .dloss = dloss, .dprediction = db.output()});
      });
}

Tensor mean_penalty(std::string_view op, kernels::loss::Kind kind, float delta, const Tensor& prediction,
                    const Tensor& target) {
  const Tensor a = all_reduce(prediction);
  const Tensor b = all_reduce(target);
  return mean_penalty(op, kind, delta, a, {.target = b, .global_values = b.size()},
                      fraction_of_batch(a.placement().part || a.partition() ? a : b));
}

}  // namespace

Tensor mse(const Tensor& prediction, const io::Batch& batch) {
  return mean_penalty("mse", kernels::loss::Kind::squared, 0, prediction, batch);
}

Tensor huber(const Tensor& prediction, const io::Batch& batch, float delta) {
  return mean_penalty("huber", kernels::loss::Kind::huber, delta, prediction, batch);
}

Tensor mse(const Tensor& prediction, const Tensor& target) {
  return mean_penalty("mse", kernels::loss::Kind::squared, 0, prediction, target);
}

Tensor huber(const Tensor& prediction, const Tensor& target, float delta) {
  return mean_penalty("huber", kernels::loss::Kind::huber, delta, prediction, target);
}

Loss::Loss(std::initializer_list<Term> summands) : terms(summands) {
  for (const auto& [name, value] : terms) {
    require(value.defined() && value.size() == 1, "The loss's term '{}' must be a single value, not the shape {}.",
            name, value.shape());
    total = total.defined() ? total + value : value;
  }
}

}  // namespace nn
}  // namespace whorl
