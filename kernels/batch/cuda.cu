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
      const Extent cell{at.z, at.y, at.x};
      Index place = at.c;
      for (int axis = 0; axis < 3; ++axis) {
        const bool is_mirrored = (box.mirrored >> axis & 1U) != 0;
        const Index along = box.origin[axis] + (is_mirrored ? shape.space()[axis] - 1 - cell[axis] : cell[axis]);
        place = place * box.size[axis] + (along < box.size[axis] ? along : along - box.size[axis]);
      }
      const auto of_channel = [&](Index row) { return args.normalization.as()[row * shape.c + at.c]; };
      float value = (args.store.as()[box.first + place] - of_channel(0)) / of_channel(1);
      const std::uint32_t flips = box.mirrored & static_cast<std::uint32_t>(of_channel(3));
      if (((flips ^ flips >> 1U ^ flips >> 2U) & 1U) != 0) value = of_channel(2) - value;
      if (carries(at.c, shape.c) && carries(at.x, shape.w) && carries(at.y, shape.h) && carries(at.z, shape.d)) ++at.n;
      return value > args.farthest || value < -args.farthest ? 0 : value;
    });
    A::Wide::store(args.target, i, values);
    if constexpr (A::is_narrow) A::store(args.input, i, values);
  }
};

const Elementwise<Assembling> rows;

}  // namespace
}  // namespace whorl::kernels::batch
