#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/reference.h>

#include <cmath>

namespace whorl::kernels::optimizer {
namespace {

void clip(const Clip& args, const Context& /*context*/) {
  const double factor = args.max_norm / (std::sqrt(values(args.squared_norm)[0]) + 1e-6);
  for (double& gradient : values(args.gradients)) gradient *= std::min(factor, 1.0);
}

void sgd(const Sgd& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    double& weight = values(args.weights)[i];
    double& velocity = values(args.velocity)[i];
    velocity = args.momentum * velocity + values(args.gradients)[i] + args.weight_decay * weight;
    weight -= values(args.learning_rate)[0] * velocity;
  }
}

void adam(const Adam& args, const Context& /*context*/) {
  const double rate = values(args.learning_rate)[0];
  const double step = values(args.step)[0];
  for (Index i = 0; i < args.weights.size(); ++i) {
    double& weight = values(args.weights)[i];
    double& mean = values(args.mean)[i];
    double& mean_square = values(args.mean_square)[i];
    const double gradient = values(args.gradients)[i] + args.weight_decay * weight;
    mean = args.beta1 * mean + (1 - args.beta1) * gradient;
    mean_square = args.beta2 * mean_square + (1 - args.beta2) * gradient * gradient;
    const double unbiased_mean = mean / (1 - std::pow(args.beta1, step));
    const double unbiased_square = mean_square / (1 - std::pow(args.beta2, step));
    weight -= rate * (args.decoupled_decay * weight + unbiased_mean / (std::sqrt(unbiased_square) + args.epsilon));
  }
}

const Register clip_row(reference(clip));
const Register sgd_row(reference(sgd));
const Register adam_row(reference(adam));

}  // namespace
}  // namespace whorl::kernels::optimizer
