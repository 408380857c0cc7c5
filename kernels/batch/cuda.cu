#include <whorl/kernels/batch/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::batch {
namespace {

using namespace cuda;

/// Counts on by one, and says whether that wrapped round.
__device__ bool carries(Index& digit, Index base) {
  digit = digit + 1 < base ? digit + 1 : 0;
  return digit == 0;
}

struct Assembling {
  using Args = Assemble;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Shape& shape = args.target.shape;
    Position at = locate(i, shape);
    const auto values = A::each([&](int) {
      const Placement& box = args.placements[at.n];
      const float stored =
          args.store
              .as()[box.first + at.c * box.channel_stride + at.z * box.plane_stride + at.y * box.row_stride + at.x];
      const float value = (stored - args.normalization.as()[at.c]) / args.normalization.as()[shape.c + at.c];
      if (carries(at.c, shape.c) && carries(at.x, shape.w) && carries(at.y, shape.h) && carries(at.z, shape.d)) ++at.n;
      return value;
    });
    A::Wide::store(args.target, i, values);
    if constexpr (A::is_narrow) A::store(args.input, i, values);
  }
};

const Elementwise<Assembling> rows;

}  // namespace
}  // namespace whorl::kernels::batch
