// Deciding whether an op may use the fused kernels.
#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// Turns fusion off on the calling thread for this scope, so that fused ops run as separate ops.
class Unfused {
 public:
  Unfused();
  ~Unfused();
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;
};

/// Whether the fused kernels accept x, also after it has been up-sampled by `factor`.
bool fuses(const Tensor& x, const Extent& factor = {1, 1, 1});

}  // namespace whorl::nn
