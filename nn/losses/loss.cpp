#include <whorl/core/profile.h>
#include <whorl/kernels/loss/op.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/operands.h>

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

io::Batch alone(const Tensor& target) { return {.target = target, .global_values = target.size()}; }

Tensor mean_penalty(std::string_view op, kernels::loss::Kind kind, float delta, const Tensor& prediction,
                    const io::Batch& batch) {
  require_together(op, prediction, batch.target);
  const Tensor target = cast(batch.target, widened(prediction.dtype()));
  require(prediction.shape() == target.shape(), "{}: expected equal shapes, not {} and {}.", op, prediction.shape(),
          target.shape());
  if (batch.mask.defined()) require_same_shape(op, target, batch.mask);
  if (target.requires_gradient() && prediction.dtype() != target.dtype()) {
    return mean_penalty(op, kind, delta, cast(prediction, target.dtype()), batch);
  }
  const double scale = 1 / static_cast<double>(std::max<Index>(batch.global_values, 1));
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

  const Tensor loss = target.sibling({});
  Tensor gradient;
  if (fuses(prediction) && prediction.requires_gradient() && !NoGradient::active()) {
    gradient = prediction.sibling(prediction.shape());
    run(kernels::loss::WithGradient{.problem = problem(prediction, target), .loss = loss, .dprediction = gradient});
  } else {
    run(kernels::loss::Forward{.problem = problem(prediction, target), .loss = loss});
  }
  return record(loss, {prediction, target}, [problem, a = prediction, b = target, gradient](const Tensor& dloss) {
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

}  // namespace

Tensor mse(const Tensor& prediction, const io::Batch& batch) {
  return mean_penalty("mse", kernels::loss::Kind::squared, 0, prediction, batch);
}

Tensor huber(const Tensor& prediction, const io::Batch& batch, float delta) {
  require(delta > 0, "huber: delta must be positive, not {}.", delta);
  return mean_penalty("huber", kernels::loss::Kind::huber, delta, prediction, batch);
}

Tensor mse(const Tensor& prediction, const Tensor& target) { return mse(prediction, alone(target)); }

Tensor huber(const Tensor& prediction, const Tensor& target, float delta) {
  return huber(prediction, alone(target), delta);
}

}  // namespace nn
}  // namespace whorl
