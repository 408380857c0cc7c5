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

template <class Args>
double steadied(const Args& args, Index i, double gradient) {
  const double step = values(args.step)[0];
  double& mean = values(args.mean)[i];
  double& mean_square = values(args.mean_square)[i];
  mean = args.beta1 * mean + (1 - args.beta1) * gradient;
  mean_square = args.beta2 * mean_square + (1 - args.beta2) * gradient * gradient;
  const double unbiased_mean = mean / (1 - std::pow(args.beta1, step));
  const double unbiased_square = mean_square / (1 - std::pow(args.beta2, step));
  return unbiased_mean / (std::sqrt(unbiased_square) + args.epsilon);
}

void adam(const Adam& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    double& weight = values(args.weights)[i];
    const double direction = steadied(args, i, values(args.gradients)[i] + args.weight_decay * weight);
    weight -= values(args.learning_rate)[0] * (args.decoupled_decay * weight + direction);
  }
}

void direction(const Direction& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    double& gradient = values(args.gradients)[i];
    gradient = steadied(args, i, gradient) + args.weight_decay * values(args.weights)[i];
  }
}

Index tensor_at(const Tensors& tensors, Index i) {
  Index tensor = 0;
  while (values(tensors.table)[2 * tensor] * Tensors::block <= static_cast<double>(tensors.first + i)) ++tensor;
  return tensor;
}

void lengths(const Lengths& args, const Context& /*context*/) {
  for (double& sum : values(args.squares)) sum = 0;
  for (Index i = 0; i < args.weights.size(); ++i) {
    values(args.squares)[2 * tensor_at(args.tensors, i)] += std::pow(values(args.weights)[i], 2);
    values(args.squares)[2 * tensor_at(args.tensors, i) + 1] += std::pow(values(args.direction)[i], 2);
  }
}

void lamb(const Lamb& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    const Index row = 2 * tensor_at(args.tensors, i);
    const double weights = std::sqrt(values(args.squares)[row]);
    const double direction = std::sqrt(values(args.squares)[row + 1]);
    const double trust = values(args.tensors.table)[row + 1] == 0 || weights * direction == 0 ? 1 : weights / direction;
    values(args.weights)[i] -= values(args.learning_rate)[0] * trust * values(args.direction)[i];
  }
}

const Register clip_row(reference(clip));
const Register sgd_row(reference(sgd));
const Register adam_row(reference(adam));
const Register direction_row(reference(direction));
const Register lengths_row(reference(lengths));
const Register lamb_row(reference(lamb));

}  // namespace
}  // namespace whorl::kernels::optimizer
