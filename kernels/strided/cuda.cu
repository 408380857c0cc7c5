#include <whorl/kernels/strided/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

#include <numeric>

namespace whorl::kernels::strided {
namespace {

using namespace cuda;

struct StridedCopyKernel {
  using Args = Copy;
  static Index run_length(const Args& args) {
    const Layout& layout = args.layout;
    Index length = layout.axes[0].stride == 1 ? std::gcd(layout.axes[0].size, layout.offset) : 1;
    for (int i = 1; i < layout.count; ++i) length = std::gcd(length, layout.axes[i].stride);
    return length;
  }

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Index position = args.layout.position_of(i);
    A::put(args.to, args.scatters ? position : i, A::load(args.from, args.scatters ? i : position));
  }
};

const Elementwise<StridedCopyKernel> strided_copy_rows;

}  // namespace
}  // namespace whorl::kernels::strided
