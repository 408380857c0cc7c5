#include <whorl/core/check.h>
#include <whorl/core/noise_scope.h>
#include <whorl/core/random.h>
#include <whorl/dist/parallel/partition.h>
#include <whorl/kernels/noise/op.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/noise.h>
#include <whorl/nn/ops/resize.h>

namespace whorl::nn {
namespace {

using kernels::noise::Draw;

/// Returns this rank's part of the noise that one rank would draw for the whole batch.
Tensor draw_like(const Tensor& x, kernels::noise::Kind kind, float probability = 0) {
  require(x.defined(), "Noise cannot be drawn like an undefined tensor.");
  NoiseScope::State& scope = NoiseScope::current();
  const Tensor y = x.sibling(x.shape());
  const bool is_on_gpu = x.device().is_cuda();
  Draw args{.kind = kind,
            .probability = probability,
            .key = Random(scope.seed).fork("noise").bits(scope.draws++),
            .step = scope.step % Draw::steps,
            .step_on_device = is_on_gpu ? scope.step_on_device : View(),
            .run = x.size(),
            .y = y};
  const Shape whole = x.shape().with_space(extent_of(x));
  const bool is_sharded = x.placement().is_sharded();
  if (const auto& part = x.placement().part; is_sharded && part->samples.count > 0)
    args.first = whole.size() / part->samples.count * part->samples.first;
  if (const auto& partition = x.partition()) {
    const Index row =
        whole.offset(0, partition->axis == 0 ? 1 : 0, partition->axis == 1 ? 1 : 0, partition->axis == 2 ? 1 : 0);
    args.first += partition->mine().first * row;
    args.run = partition->mine().count * row;
    args.stride = partition->rows * row;
  }
  kernels::run(args);
  return y.with_placement(is_sharded ? x.placement() : Placement()).with_partition(x.partition());
}

Tensor for_samples_of(const Tensor& x, const Shape& shape) {
  require(x.defined() && x.shape().n == shape.n, "Noise of shape {} must have the samples of its tensor.", shape);
  return x.sibling(shape).with_placement(x.placement());
}

}  // namespace

Tensor rand_like(const Tensor& x) { return draw_like(x, kernels::noise::Kind::uniform); }

Tensor randn_like(const Tensor& x) { return draw_like(x, kernels::noise::Kind::normal); }

Tensor rand_like(const Tensor& x, const Shape& shape) { return rand_like(for_samples_of(x, shape)); }

Tensor randn_like(const Tensor& x, const Shape& shape) { return randn_like(for_samples_of(x, shape)); }

Tensor dropout(const Tensor& x, float probability) {
  require(probability >= 0 && probability < 1, "dropout: expected a probability from 0 to below 1, not {}.",
          probability);
  if (probability == 0) return x;
  return fuse([&] {
    return where(draw_like(x, kernels::noise::Kind::bernoulli, probability), 0, x * (1 / (1 - probability)));
  });
}

}  // namespace whorl::nn
