#include <whorl/kernels/activation/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/activation/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/activation/functions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void forward(const activation::Forward& args) {
  with_function(args.function, [&](const auto& function) HWY_ATTR {
    parallel_chunks(args.x.size(), [function, x = args.x.as(), y = args.y.as()](Chunk chunk)
                                       HWY_ATTR { chunk.store(function(chunk.load(x)), y); });
  });
}

void backward(const activation::Backward& args) {
  with_derivative(args.function, [&](const auto& derivative) HWY_ATTR {
    parallel_chunks(args.dy.size(), [derivative, args](Chunk chunk) HWY_ATTR {
      chunk.store(chunk.load(args.dy.as()) * derivative(chunk.load(args.saved.as())), args.dx.as(), args.dx.accumulate);
    });
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(activation::Forward, forward);
WHORL_REGISTER_SIMD(activation::Backward, backward);

}  // namespace
}  // namespace whorl::kernels
#endif
