#include <whorl/dist/parallel/partition.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/resize.h>

namespace whorl::nn {
namespace {
thread_local int unfused_scopes = 0;
}

Unfused::Unfused() { ++unfused_scopes; }
Unfused::~Unfused() { --unfused_scopes; }

// The GPU's kernels index cells, and places along an up-sampled axis, in 32 bits.
bool fuses(const Tensor& x, const Extent& factor) {
  // This uses the whole field's size, so that all ranks that split it decide alike. A halo may double a rank's part.
  const Extent extent = extent_of(x);
  const Index cells = x.shape().n * volume(extent) * 2 / (x.partition() ? x.partition()->ranks->shard().count : 2);
  for (int axis = 0; axis < 3; ++axis) {
    if (factor[axis] > 1 && extent[axis] * factor[axis] > Index{1} << 15) return false;
  }
  return unfused_scopes == 0 && x.dtype() != DType::float64 && cells * volume(factor) < Index{1} << 30;
}

}  // namespace whorl::nn
