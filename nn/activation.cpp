#include <whorl/kernels/activation/op.h>
#include <whorl/nn/activation.h>
#include <whorl/nn/operands.h>

namespace whorl::nn {
namespace {

using namespace kernels::activation;
using kernels::run;

Tensor activate(const Tensor& x, Function function) {
  const Tensor y = x.sibling(x.shape());
  run(Forward{.function = function, .x = x, .y = y});
  return record(y, {x}, [function, saved = function.needs_input() ? x : y, dx = Gradient(x)](const Tensor& dy) {
    run(Backward{.function = function, .saved = saved, .dy = dy, .dx = dx.output()});
  });
}

}  // namespace

Tensor relu(const Tensor& x) { return activate(x, {.kind = Kind::relu}); }

Tensor leaky_relu(const Tensor& x, float slope) {
  require(slope >= 0, "leaky_relu: expected a slope of 0 or more, not {}.", slope);
  return activate(x, {.kind = Kind::leaky_relu, .slope = slope});
}

Tensor silu(const Tensor& x) { return activate(x, {.kind = Kind::silu}); }
Tensor tanh(const Tensor& x) { return activate(x, {.kind = Kind::tanh}); }
Tensor sigmoid(const Tensor& x) { return activate(x, {.kind = Kind::sigmoid}); }

}  // namespace whorl::nn
