#include <whorl/nn/fusion.h>

namespace whorl::nn {
namespace {
thread_local int unfused_scopes = 0;
}

Unfused::Unfused() { ++unfused_scopes; }
Unfused::~Unfused() { --unfused_scopes; }

// The GPU's kernels index cells, and places along an up-sampled axis, in 32 bits.
bool fuses(const Tensor& x, const Extent& factor) {
  for (int axis = 0; axis < 3; ++axis) {
    if (factor[axis] > 1 && x.shape().space()[axis] * factor[axis] > Index{1} << 15) return false;
  }
  return unfused_scopes == 0 && x.dtype() != DType::float64 && x.shape().cells() * volume(factor) < Index{1} << 30;
}

}  // namespace whorl::nn
