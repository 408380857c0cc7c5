#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/reference.h>

#include <cmath>

namespace whorl::kernels::activation {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double value(const Function& function, double x) {
  switch (function.kind) {
    case Kind::relu: return x < 0 ? 0 : x;
    case Kind::leaky_relu: return x < 0 ? function.slope * x : x;
    case Kind::silu: return x * logistic(x);
    case Kind::tanh: return std::tanh(x);
    case Kind::sigmoid: break;
  }
  return logistic(x);
}

double derivative(const Function& function, double saved) {
  switch (function.kind) {
    case Kind::relu: return saved > 0 ? 1 : 0;
    case Kind::leaky_relu: return saved > 0 ? 1 : function.slope;
    case Kind::silu: return logistic(saved) + saved * logistic(saved) * logistic(-saved);
    case Kind::tanh: return 1 - saved * saved;
    case Kind::sigmoid: break;
  }
  return saved * (1 - saved);
}

void forward(const Forward& args, const Context& /*context*/) {
  for (Index i = 0; i < args.x.size(); ++i) values(args.y)[i] = value(args.function, values(args.x)[i]);
}

void backward(const Backward& args, const Context& /*context*/) {
  const auto dx = start_sum(args.dx);
  for (Index i = 0; i < args.dy.size(); ++i)
    dx[i] += values(args.dy)[i] * derivative(args.function, values(args.saved)[i]);
}

const Register forward_row(reference(forward));
const Register backward_row(reference(backward));

}  // namespace
}  // namespace whorl::kernels::activation
