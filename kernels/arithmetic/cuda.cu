#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::arithmetic {
namespace {

using namespace cuda;

struct Combining {
  using Args = Combine;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto a = A::load(args.a, i);
    const auto b = A::load(args.b, i);
    A::put(args.y, i, A::each([&](int k) { return args.operation == Operation::add ? a[k] + b[k] : a[k] * b[k]; }));
  }
};

struct Scaling {
  using Args = Scale;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto x = A::load(args.x, i);
    A::put(args.y, i, A::each([&](int k) { return args.factor * x[k]; }));
  }
};

struct Casting {
  using Args = Cast;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    using Other = Access<std::conditional_t<A::is_narrow, float, Bfloat16>, A::width>;
    A::put(args.y, i, Other::load(args.x, i));
  }
};

struct Filling {
  using Args = Fill;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    A::put(args.y, i, A::each([&](int) { return args.value; }));
  }
};

const Elementwise<Combining> combine_rows;
const Elementwise<Scaling> scale_rows;
const Elementwise<Casting> cast_rows;
const Elementwise<Filling> fill_rows;

}  // namespace
}  // namespace whorl::kernels::arithmetic
