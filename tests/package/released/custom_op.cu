// A new differentiable op in one file: the Snake activation, y = x + sin²(x), which suits periodic signals.
// The program checks its gradient on the CPU, and on a GPU if there is one, whether real or emulated.
#include <whorl/kernels/table.h>
#include <whorl/whorl.h>
#ifndef WHORL_CPU_ONLY
#include <whorl/kernels/cuda/launch.cuh>
#endif

#include <cmath>
#include <iostream>

using namespace whorl;
using kernels::Context;
using kernels::Register;
using kernels::Target;

namespace {

// 1. Each kernel is a struct of arguments.

struct Forward {
  static constexpr std::string_view name = "snake.forward";
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  const View& subject() const { return x; }
};

struct Backward {
  static constexpr std::string_view name = "snake.backward";
  View x;
  View dy;
  Output dx;  ///< To be added to if it says so, as when x has other uses.

  auto operands() { return std::tie(x, dy, dx); }
  const View& subject() const { return x; }
};

// 2. Plain loops serve as the reference, in double, and for the CPU, in float.

template <class T>
void forward_on_host(const Forward& args, const Context& /*context*/) {
  const T* x = args.x.as<T>();
  T* y = args.y.as<T>();
  for (Index i = 0; i < args.x.size(); ++i) y[i] = x[i] + std::sin(x[i]) * std::sin(x[i]);
}

template <class T>
void backward_on_host(const Backward& args, const Context& /*context*/) {
  const T* x = args.x.as<T>();
  const T* dy = args.dy.as<T>();
  T* dx = args.dx.as<T>();
  for (Index i = 0; i < args.x.size(); ++i) dx[i] = dy[i] * (1 + std::sin(2 * x[i])) + (args.dx.accumulate ? dx[i] : 0);
}

const Register forward_reference(kernels::reference(forward_on_host<double>));
const Register backward_reference(kernels::reference(backward_on_host<double>));
const Register<Forward> forward_cpu({.name = "loop", .target = Target::cpu, .run = forward_on_host<float>});
const Register<Backward> backward_cpu({.name = "loop", .target = Target::cpu, .run = backward_on_host<float>});

// 3. A GPU's variant only enqueues work, so that a step can be captured as a graph.

#ifndef WHORL_CPU_ONLY
using kernels::cuda::each_index;
using kernels::cuda::launch_over;

__global__ void snake_forward(Forward args) {
  for (const Index i : each_index(args.x.size())) {
    const float x = args.x.as()[i];
    args.y.as()[i] = x + sinf(x) * sinf(x);
  }
}

__global__ void snake_backward(Backward args) {
  for (const Index i : each_index(args.x.size())) {
    float& dx = args.dx.as()[i];
    dx = args.dy.as()[i] * (1 + sinf(2 * args.x.as()[i])) + (args.dx.accumulate ? dx : 0);
  }
}

template <class Args, void (*kernel)(Args)>
void on_gpu(const Args& args, const Context& context) {
  launch_over(args.x.size(), kernel, context.stream, args);
}

const Register<Forward> forward_gpu({.name = "simple", .target = Target::cuda, .run = on_gpu<Forward, snake_forward>});
const Register<Backward> backward_gpu({.name = "simple",
                                       .target = Target::cuda,
                                       .run = on_gpu<Backward, snake_backward>});
#endif

// 4. The op runs one kernel and records the other. It can now stand in a model:
//    nn::Sequential{nn::Conv(3, 8), snake}

Tensor snake(const Tensor& input) {
  const Tensor x = nn::cast(input, widened(input.dtype()));  // these kernels take no bfloat16
  const Tensor y = x.sibling(x.shape());
  kernels::run(Forward{.x = x, .y = y});
  const Tensor result = record(y, {x}, [x = x.detached(), dx = Gradient(x)](const Tensor& dy) {
    kernels::run(Backward{.x = x, .dy = dy, .dx = dx.output()});
  });
  return nn::cast(result, input.dtype());
}

// 5. The check compares the reference with finite differences, and the device's kernels with the reference.

void check_on(Device device) {
  const Shape shape{.n = 2, .h = 9, .w = 11, .c = 3};  // several blocks of threads, the last of them not full
  std::vector<float> values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) values[i] = static_cast<float>(Random(1).normal(i));

  nn::check_gradients([](const std::vector<Tensor>& inputs) { return snake(inputs[0]); },
                      {Tensor::from_values(shape, values, device)});
  std::cout << "snake is right on " << to_string(device) << '\n';
}

}  // namespace

int main() {
  const dist::World world;
  return world.run([] {
    check_on(Device::cpu());
    if (!find_gpus().gpus.empty()) check_on(Device::cuda());
  });
}
