#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::arithmetic {
namespace {

using namespace cuda;

struct CombineKernel {
  using Args = Combine;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto a = A::load(args.a, i);
    const auto b = A::load(args.b, i);
    A::put(args.y, i, A::each([&](int k) { return args.operation == Operation::add ? a[k] + b[k] : a[k] * b[k]; }));
  }
};

struct ScaleKernel {
  using Args = Scale;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto x = A::load(args.x, i);
    A::put(args.y, i, A::each([&](int k) { return args.factor * x[k]; }));
  }
};

struct CastKernel {
  using Args = Cast;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    using Other = Access<std::conditional_t<A::is_narrow, float, Bfloat16>, A::width>;
    A::put(args.y, i, Other::load(args.x, i));
  }
};

struct FillKernel {
  using Args = Fill;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    A::put(args.y, i, A::each([&](int) { return args.value; }));
  }
};

const Elementwise<CombineKernel> combine_rows;
const Elementwise<ScaleKernel> scale_rows;
const Elementwise<CastKernel> cast_rows;
const Elementwise<FillKernel> fill_rows;

}  // namespace
}  // namespace whorl::kernels::arithmetic
