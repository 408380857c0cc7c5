#include <whorl/kernels/optimizer/factors.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::optimizer {
namespace {

using namespace cuda;

__global__ void clip_kernel(Clip args) {
  const float factor = clip_factor(args);
  for (const Index i : each_index(args.gradients.size())) args.gradients.as()[i] *= factor;
}

__global__ void sgd_kernel(Sgd args) {
  const float rate = *args.learning_rate.as();
  for (const Index i : each_index(args.weights.size())) {
    float& weight = args.weights.as()[i];
    float& velocity = args.velocity.as()[i];
    velocity = args.momentum * velocity + (args.gradients.as()[i] + args.weight_decay * weight);
    weight -= rate * velocity;
  }
}

__global__ void adam_kernel(Adam args) {
  const AdamFactors factors = adam_factors(args);
  for (const Index i : each_index(args.weights.size())) {
    float& weight = args.weights.as()[i];
    float& mean = args.mean.as()[i];
    float& square = args.mean_square.as()[i];
    const float gradient = args.gradients.as()[i] + args.weight_decay * weight;
    mean += factors.mean_weight * (gradient - mean);
    square += factors.square_weight * (gradient * gradient - square);
    weight =
        factors.shrink * weight - factors.step_size * mean / (sqrtf(square) * factors.root_correction + args.epsilon);
  }
}

const Register clip_row(elementwise<Clip, clip_kernel>());
const Register sgd_row(elementwise<Sgd, sgd_kernel>());
const Register adam_row(elementwise<Adam, adam_kernel>());

}  // namespace
}  // namespace whorl::kernels::optimizer
