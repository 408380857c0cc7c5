#include <whorl/kernels/optimizer/factors.h>
#include <whorl/kernels/cuda/elementwise.cuh>
#include <whorl/kernels/cuda/reduce.cuh>

namespace whorl::kernels::optimizer {
namespace {

using namespace cuda;

template <class A>
__device__ void store_weights(const View& weights, const View& rounded, Index i, const typename A::Values& values) {
  A::store(weights, i, values);
  if (rounded.present()) Access<Bfloat16, A::width>::store(rounded, i, values);
}

struct ClipKernel {
  using Args = Clip;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const float factor = clip_factor(args);
    const auto gradients = A::load(args.gradients, i);
    A::store(args.gradients, i, A::each([&](int k) { return factor * gradients[k]; }));
  }
};

struct SgdKernel {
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

/// Updates both moments, and returns the step size times the mean divided by the root of the mean square.
template <class A, class Args>
__device__ A::Values adam_direction(const Args& args, const AdamFactors& factors, Index i,
                                    typename A::Values gradients) {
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

struct AdamKernel {
  using Args = Adam;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const AdamFactors factors = adam_factors(args);
    const auto gradients = A::load(args.gradients, i);
    const auto weights = A::load(args.weights, i);
    const auto step = adam_direction<A>(args, factors, i,
                                        A::each([&](int k) { return gradients[k] + args.weight_decay * weights[k]; }));
    store_weights<A>(args.weights, args.rounded, i,
                     A::each([&](int k) { return factors.shrink * weights[k] - step[k]; }));
  }
};

struct DirectionKernel {
  using Args = Direction;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto adams = adam_direction<A>(args, adam_factors(args), i, A::load(args.gradients, i));
    const auto weights = A::load(args.weights, i);
    A::store(args.gradients, i, A::each([&](int k) { return adams[k] + args.weight_decay * weights[k]; }));
  }
};

/// The number of warps that compute partial sums of each tensor's squared norm in the first launch.
constexpr Index warps_per_length = 32;

struct StridedSquares {
  Lengths args;
  __device__ double operator()(Index partial, int lane) const {
    const Range range = values_of(args.tensors, partial / warps_per_length, args.values.size());
    float sum = 0;
    for (Index i = range.first + partial % warps_per_length * warp_size + lane; i < range.end();
         i += warps_per_length * warp_size) {
      const float value = args.values.as()[i] - (args.minus.present() ? args.minus.as()[i] : 0);
      sum += value * value;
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
  reduce_partials(results * warps_per_length, warp_size, StridedSquares{args}, StorePartial{partials}, context.stream);
  reduce_partials(results, warps_per_length, Partials{partials, warps_per_length},
                  StoreScaled{args.squares, args.factor}, context.stream);
}

/// Returns the tensor that holds value `i`, in a part of the buffer that has `size` values.
__device__ Index tensor_at(const Tensors& tensors, Index i, Index size) {
  Index tensor = 0;
  for (Index last = tensors.count() - 1; tensor < last;) {
    const Index middle = (tensor + last) / 2;
    if (values_of(tensors, middle, size).end() > i) {
      last = middle;
    } else {
      tensor = middle + 1;
    }
  }
  return tensor;
}

struct LambKernel {
  using Args = Lamb;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const float rate = lamb_rate(args, tensor_at(args.tensors, i, args.weights.size()));
    const auto direction = A::load(args.direction, i);
    const auto weights = A::load(args.weights, i);
    store_weights<A>(args.weights, args.rounded, i, A::each([&](int k) { return weights[k] - rate * direction[k]; }));
  }
};

struct NoiseKernel {
  using Args = Noise;
  template <class A>
  static __device__ void at(const Args& args, Index layer) {
    weigh_noise(args, layer);
  }
};

struct ScaleKernel {
  using Args = Scale;
  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const float factor = args.factors.as()[tensor_at(args.tensors, i, args.values.size())];
    const auto values = A::load(args.values, i);
    A::store(args.values, i, A::each([&](int k) { return factor * values[k]; }));
  }
};

const Elementwise<ClipKernel> clip_rows;
const Elementwise<SgdKernel> sgd_rows;
const Elementwise<AdamKernel> adam_rows;
const Elementwise<DirectionKernel> direction_rows;
const Register<Lengths> lengths_row(
    {.name = "warps", .target = Target::cuda, .run = lengths, .scratch_bytes = partials_bytes});
const Elementwise<LambKernel> lamb_rows;
const Register<Noise> noise_row(scalar<NoiseKernel>());
const Elementwise<ScaleKernel> scale_rows;

}  // namespace
}  // namespace whorl::kernels::optimizer
