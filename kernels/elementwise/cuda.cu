// Hardware registers cannot be indexed, so the program's registers lie in shared memory, where each thread has its own.
#include <whorl/kernels/elementwise/functions.h>
#include <whorl/kernels/cuda/any_type.cuh>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::elementwise {
namespace {

using namespace cuda;

constexpr int interpreter_threads = 128;

struct BoundProgram {
  Program program;
  Broadcast broadcast;
  std::array<AnyType, max_operands> inputs;
  std::array<AnyType, max_operands> outputs;
};

template <int Width>
__device__ std::array<float, Width> load_broadcast(const BoundProgram& bound, int input, Index index) {
  const Broadcast& broadcast = bound.broadcast;
  Index offset = 0;
  for (int axis = 0; axis + 1 < broadcast.axes; index /= broadcast.sizes[axis++])
    offset += index % broadcast.sizes[axis] * broadcast.strides[input][axis];
  offset += index * broadcast.strides[input][broadcast.axes - 1];
  if (broadcast.strides[input][0] == 1) return bound.inputs[input].load<Width>(offset);
  const float value = bound.inputs[input][offset];
  return Access<float, Width>::each([&](int) { return value; });
}

template <int Width>
__global__ void interpret_kernel(const __grid_constant__ BoundProgram bound, Index packs) {
  using A = Access<float, Width>;
  float* const own = reinterpret_cast<float*>(dynamic_shared_memory()) + threadIdx.x * Width;
  const auto address = [&](int number) { return own + number * interpreter_threads * Width; };
  for (const Index pack : each_index(packs)) {
    for (int i = 0; i < bound.program.length; ++i) {
      const Instruction step = bound.program.code[i];
      if (step.op == Op::store) {
        bound.outputs[step.to].put<Width>(pack * Width, A::load(address(step.a)));
      } else if (step.op == Op::load) {
        A::store(address(step.to), load_broadcast<Width>(bound, step.a, pack * Width));
      } else if (step.op == Op::constant) {
        A::store(address(step.to), A::each([&](int) { return step.number; }));
      } else {
        with_primitive<float>(step.op, [&](const auto& function) {
          const auto a = A::load(address(step.a));
          const auto b = A::load(address(step.b));
          const auto c = A::load(address(step.c));
          A::store(address(step.to), A::each([&](int k) { return function(a[k], b[k], c[k]); }));
        });
      }
    }
  }
}

template <int Width>
void interpret_on_gpu(const Evaluate& args, const Context& context) {
  BoundProgram bound{.program = args.program, .broadcast = Broadcast(args)};
  for (int i = 0; i < max_operands; ++i) {
    bound.inputs[i] = AnyType(args.inputs[i]);
    bound.outputs[i] = AnyType(args.outputs[i]);
  }
  const Index packs = args.subject().size() / Width;
  launch(interpret_kernel<Width>,
         {.grid = grid_size(divide_up(packs, interpreter_threads), context.stream.device()),
          .block = interpreter_threads,
          .shared_bytes = sizeof(float) * Width * interpreter_threads * args.program.registers},
         context.stream, bound, packs);
}

bool has_runs_of_four(const Evaluate& args) { return Broadcast(args).sizes[0] % 4 == 0 && operands_are_aligned(args); }

const Register<Evaluate> scalar_row({.name = "scalar", .target = Target::cuda, .run = interpret_on_gpu<1>});
const Register<Evaluate> packed_row({.name = "packed",
                                     .target = Target::cuda,
                                     .run = interpret_on_gpu<4>,
                                     .supports = has_runs_of_four,
                                     .preference = 1});

}  // namespace
}  // namespace whorl::kernels::elementwise
