#include <whorl/kernels/optimizer/factors.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::optimizer {
namespace {

using namespace cuda;

template <class A>
__device__ void store_weights(const View& weights, const View& rounded, Index i, const typename A::Values& values) {
  A::store(weights, i, values);
  if (rounded.present()) Access<Bfloat16, A::width>::store(rounded, i, values);
}

struct Clipping {
  using Args = Clip;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const float factor = clip_factor(args);
    const auto gradients = A::load(args.gradients, i);
    A::store(args.gradients, i, A::each([&](int k) { return factor * gradients[k]; }));
  }
};

struct SgdUpdate {
  using Args = Sgd;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto gradients = A::load(args.gradients, i);
    auto velocity = A::load(args.velocity, i);
    auto weights = A::load(args.weights, i);
    for (int k = 0; k < A::width; ++k) {
      velocity[k] = args.momentum * velocity[k] + (gradients[k] + args.weight_decay * weights[k]);
      weights[k] -= *args.learning_rate.as() * velocity[k];
    }
    A::store(args.velocity, i, velocity);
    store_weights<A>(args.weights, args.rounded, i, weights);
  }
};

struct AdamUpdate {
  using Args = Adam;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const AdamFactors factors = adam_factors(args);
    const auto gradients = A::load(args.gradients, i);
    auto mean = A::load(args.mean, i);
    auto square = A::load(args.mean_square, i);
    auto weights = A::load(args.weights, i);
    for (int k = 0; k < A::width; ++k) {
      const float gradient = gradients[k] + args.weight_decay * weights[k];
      mean[k] += factors.mean_weight * (gradient - mean[k]);
      square[k] += factors.square_weight * (gradient * gradient - square[k]);
      weights[k] = factors.shrink * weights[k] -
                   factors.step_size * mean[k] / (sqrtf(square[k]) * factors.root_correction + args.epsilon);
    }
    A::store(args.mean, i, mean);
    A::store(args.mean_square, i, square);
    store_weights<A>(args.weights, args.rounded, i, weights);
  }
};

const Elementwise<Clipping> clip_rows;
const Elementwise<SgdUpdate> sgd_rows;
const Elementwise<AdamUpdate> adam_rows;

}  // namespace
}  // namespace whorl::kernels::optimizer
