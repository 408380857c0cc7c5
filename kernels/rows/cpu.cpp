#include <whorl/kernels/rows/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/rows/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/rows/functions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

struct StandardizedRow {
  HWY_INLINE StandardizedRow(const float* values, Index count, float epsilon) : x(values) {
    const float share = 1 / static_cast<float>(count);
    mean = share * sum_of_row(count, [&](Chunk chunk) HWY_ATTR { return chunk.load(x); });
    const float squares = sum_of_row(count, [&](Chunk chunk) HWY_ATTR { return (*this)(chunk) * (*this)(chunk); });
    gain = 1 / std::sqrt(share * squares + epsilon);
  }

  HWY_INLINE Vector operator()(Chunk chunk) const { return (chunk.load(x) - splat(mean)) * splat(gain); }

  const float* x;
  float mean = 0;
  float gain = 1;
};

void rows_forward(const rows::Forward& args) {
  const Index count = args.x.shape.c;
  cpu::parallel_ranges(args.x.shape.cells(), 2 * count, [&](Range cells, int /*worker*/) HWY_ATTR {
    for (Index first = cells.first * count; first < cells.end() * count; first += count) {
      float* const y = args.y.as() + first;
      if (args.kind == rows::Kind::softmax) {
        softmax_of_row(args.x.as() + first, count, y);
        continue;
      }
      const StandardizedRow row(args.x.as() + first, count, args.epsilon);
      for_chunks({.count = count}, [&](Chunk chunk) HWY_ATTR { chunk.store(row(chunk), y); });
    }
  });
}

void rows_backward(const rows::Backward& args) {
  const Index count = args.dy.shape.c;
  const bool adds = args.dx.accumulate;
  cpu::parallel_ranges(args.dy.shape.cells(), 2 * count, [&](Range cells, int /*worker*/) HWY_ATTR {
    for (Index first = cells.first * count; first < cells.end() * count; first += count) {
      const float* const saved = args.saved.as() + first;
      const float* const dy = args.dy.as() + first;
      float* const dx = args.dx.as() + first;
      if (args.kind == rows::Kind::softmax) {
        const Vector along_y =
            splat(sum_of_row(count, [&](Chunk chunk) HWY_ATTR { return chunk.load(dy) * chunk.load(saved); }));
        for_chunks({.count = count}, [&](Chunk chunk) HWY_ATTR {
          chunk.store(chunk.load(saved) * (chunk.load(dy) - along_y), dx, adds);
        });
        continue;
      }
      const StandardizedRow y(saved, count, args.epsilon);
      const float share = 1 / static_cast<float>(count);
      const Vector mean = splat(share * sum_of_row(count, [&](Chunk chunk) HWY_ATTR { return chunk.load(dy); }));
      const Vector along_y =
          splat(share * sum_of_row(count, [&](Chunk chunk) HWY_ATTR { return chunk.load(dy) * y(chunk); }));
      for_chunks({.count = count}, [&](Chunk chunk) HWY_ATTR {
        chunk.store((chunk.load(dy) - mean - y(chunk) * along_y) * splat(y.gain), dx, adds);
      });
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(rows::Forward, rows_forward);
WHORL_REGISTER_SIMD(rows::Backward, rows_backward);

}  // namespace
}  // namespace whorl::kernels
#endif
