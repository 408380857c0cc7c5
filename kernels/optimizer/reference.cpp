#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/reference.h>

#include <algorithm>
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
double adam_direction(const Args& args, Index i, double gradient) {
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
    const double direction = adam_direction(args, i, values(args.gradients)[i] + args.weight_decay * weight);
    weight -= values(args.learning_rate)[0] * (args.decoupled_decay * weight + direction);
  }
}

void direction(const Direction& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    double& gradient = values(args.gradients)[i];
    gradient = adam_direction(args, i, gradient) + args.weight_decay * values(args.weights)[i];
  }
}

Index tensor_at(const Tensors& tensors, Index i) {
  Index tensor = 0;
  while (values(tensors.table)[2 * tensor] * Tensors::block <= static_cast<double>(tensors.first + i)) ++tensor;
  return tensor;
}

void lengths(const Lengths& args, const Context& /*context*/) {
  start_sum(args.squares);
  for (Index i = 0; i < args.values.size(); ++i) {
    const double value = values(args.values)[i] - (args.minus.present() ? values(args.minus)[i] : 0);
    values(args.squares)[tensor_at(args.tensors, i)] += args.factor * value * value;
  }
}

void lamb(const Lamb& args, const Context& /*context*/) {
  for (Index i = 0; i < args.weights.size(); ++i) {
    const Index tensor = tensor_at(args.tensors, i);
    const double weights = std::sqrt(values(args.squares)[tensor]);
    const double direction = std::sqrt(values(args.squares)[args.tensors.count() + tensor]);
    const double trust =
        values(args.tensors.table)[2 * tensor + 1] == 0 || weights * direction == 0 ? 1 : weights / direction;
    values(args.weights)[i] -= values(args.learning_rate)[0] * trust * values(args.direction)[i];
  }
}

void noise(const Noise& args, const Context& /*context*/) {
  const double seen = args.pieces == 1 ? values(args.step)[0] - 1 : values(args.step)[0];
  const double kept = seen == 0 ? 1 : std::min<double>(args.decay, 1 - 1 / seen);
  for (Index i = 0; i < args.squares.size(); ++i) {
    const double squares = values(args.squares)[i];
    const double spread = values(args.spread)[i];
    const double of_the_mean = args.pieces == 1 ? 0.5 * spread : (spread - squares) / (args.pieces - 1);
    double& signal = values(args.signal)[i];
    double& variance = values(args.variance)[i];
    signal = kept * signal + (1 - kept) * (squares - of_the_mean);
    variance = kept * variance + (1 - kept) * args.samples * of_the_mean;
    const double ratio = std::max(signal, 0.0) * args.samples / variance;
    values(args.shares)[i] = variance > 0 ? std::max<double>(ratio / (1 + ratio), args.least_share) : 1;
  }
}

void scale(const Scale& args, const Context& /*context*/) {
  for (Index i = 0; i < args.values.size(); ++i)
    values(args.values)[i] *= values(args.factors)[tensor_at(args.tensors, i)];
}

const Register clip_row(reference(clip));
const Register sgd_row(reference(sgd));
const Register adam_row(reference(adam));
const Register direction_row(reference(direction));
const Register lengths_row(reference(lengths));
const Register lamb_row(reference(lamb));
const Register noise_row(reference(noise));
const Register scale_row(reference(scale));

}  // namespace
}  // namespace whorl::kernels::optimizer
