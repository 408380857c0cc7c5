#include <whorl/kernels/cpu/add.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/cpu/add.cpp"
#include <hwy/foreach_target.h>
#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void add_run(float* into, const float* terms, Index count) {
  for_chunks({.count = count},
             [=](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(terms), into, /*accumulate=*/true); });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(add_run);

void cpu::add_on_this_thread(float* into, const float* terms, Index count) {
  HWY_DYNAMIC_DISPATCH(add_run)(into, terms, count);
}

}  // namespace whorl::kernels
#endif
