#include <whorl/kernels/noise/value.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::noise {
namespace {

using namespace cuda;

struct DrawKernel {
  using Args = Draw;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    auto value = value_at<float>(args, args.place_of(i));
    // Rounding to bfloat16 must not reach 1.
    if (A::is_narrow && args.kind == Kind::uniform) value = fminf(value, 1 - 0x1p-8F);
    A::store(args.y, i, {value});
  }
};

const Register draw_row(scalar<DrawKernel>());

}  // namespace
}  // namespace whorl::kernels::noise
