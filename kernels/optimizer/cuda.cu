#include <whorl/kernels/optimizer/factors.h>
#include <whorl/kernels/cuda/add_up.cuh>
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

/// Moves both averages, and returns the step size times the mean over the root of the mean square.
template <class A, class Args>
__device__ A::Values steadied(const Args& args, const AdamFactors& factors, Index i, typename A::Values gradients) {
  auto mean = A::load(args.mean, i);
  auto square = A::load(args.mean_square, i);
  for (int k = 0; k < A::width; ++k) {
    mean[k] += factors.mean_weight * (gradients[k] - mean[k]);
    square[k] += factors.square_weight * (gradients[k] * gradients[k] - square[k]);
    gradients[k] = factors.step_size * mean[k] / (sqrtf(square[k]) * factors.root_correction + args.epsilon);
  }
  A::store(args.mean, i, mean);
  A::store(args.mean_square, i, square);
  return gradients;
}

struct AdamUpdate {
  using Args = Adam;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const AdamFactors factors = adam_factors(args);
    const auto gradients = A::load(args.gradients, i);
    const auto weights = A::load(args.weights, i);
    const auto step =
        steadied<A>(args, factors, i, A::each([&](int k) { return gradients[k] + args.weight_decay * weights[k]; }));
    store_weights<A>(args.weights, args.rounded, i,
                     A::each([&](int k) { return factors.shrink * weights[k] - step[k]; }));
  }
};

struct Directing {
  using Args = Direction;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto adams = steadied<A>(args, adam_factors(args), i, A::load(args.gradients, i));
    const auto weights = A::load(args.weights, i);
    A::store(args.gradients, i, A::each([&](int k) { return adams[k] + args.weight_decay * weights[k]; }));
  }
};

/// Each of the lengths is summed by so many warps, which each get a result of their own in a first launch.
constexpr Index warps_per_length = 32;

struct StridedSquares {
  Lengths args;
  __device__ double operator()(Index partial, int lane) const {
    const Index result = partial / warps_per_length;
    const float* values = result % 2 == 0 ? args.weights.as() : args.direction.as();
    const Range range = values_of(args.tensors, result / 2, args.weights.size());
    float sum = 0;
    for (Index i = range.first + partial % warps_per_length * warp_size + lane; i < range.end();
         i += warps_per_length * warp_size) {
      sum += values[i] * values[i];
    }
    return sum;
  }
};

struct StorePartial {
  double* partials;
  __device__ void operator()(Index partial, double sum) const { partials[partial] = sum; }
};

std::size_t partials_bytes(const Lengths& args) { return args.squares.size() * warps_per_length * sizeof(double); }

void lengths(const Lengths& args, const Context& context) {
  auto* partials = static_cast<double*>(context.scratch);
  const Index results = args.squares.size();
  add_up(results * warps_per_length, warp_size, StridedSquares{args}, StorePartial{partials}, context.stream);
  add_up(results, warps_per_length, Partials{partials, warps_per_length}, StoreScaled{{View(args.squares)}},
         context.stream);
}

struct LambUpdate {
  using Args = Lamb;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    Index tensor = 0;
    for (Index last = args.tensors.count() - 1; tensor < last;) {
      const Index middle = (tensor + last) / 2;
      if (values_of(args.tensors, middle, args.weights.size()).end() > i) {
        last = middle;
      } else {
        tensor = middle + 1;
      }
    }
    const float rate = lamb_rate(args, tensor);
    const auto direction = A::load(args.direction, i);
    const auto weights = A::load(args.weights, i);
    store_weights<A>(args.weights, args.rounded, i, A::each([&](int k) { return weights[k] - rate * direction[k]; }));
  }
};

const Elementwise<Clipping> clip_rows;
const Elementwise<SgdUpdate> sgd_rows;
const Elementwise<AdamUpdate> adam_rows;
const Elementwise<Directing> direction_rows;
const Register<Lengths> lengths_row(
    {.name = "warps", .target = Target::cuda, .run = lengths, .scratch_bytes = partials_bytes});
const Elementwise<LambUpdate> lamb_rows;

}  // namespace
}  // namespace whorl::kernels::optimizer
