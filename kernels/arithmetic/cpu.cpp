#include <whorl/kernels/arithmetic/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/arithmetic/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void combine(const arithmetic::Combine& args) {
  parallel_chunks(args.y.size(), [args](Chunk chunk) HWY_ATTR {
    const Vector a = chunk.load(args.a.as());
    const Vector b = chunk.load(args.b.as());
    chunk.store(args.operation == arithmetic::Operation::add ? a + b : a * b, args.y.as(), args.y.accumulate);
  });
}

void scale(const arithmetic::Scale& args) {
  parallel_chunks(args.y.size(), [args](Chunk chunk) HWY_ATTR {
    chunk.store(splat(args.factor) * chunk.load(args.x.as()), args.y.as(), args.y.accumulate);
  });
}

void fill(const arithmetic::Fill& args) {
  parallel_chunks(args.y.size(),
                  [args](Chunk chunk) HWY_ATTR { chunk.store(splat(args.value), args.y.as(), args.y.accumulate); });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(arithmetic::Combine, combine);
WHORL_REGISTER_SIMD(arithmetic::Scale, scale);
WHORL_REGISTER_SIMD(arithmetic::Fill, fill);

}  // namespace
}  // namespace whorl::kernels
#endif
