#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// While one lives, this thread's fused ops run as the separate ops that they stand for.
class Unfused {
 public:
  Unfused();
  ~Unfused();
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;
};

/// Whether fused kernels would take a field like this, even once it has grown by `factor`.
bool fuses(const Tensor& x, const Extent& factor = {1, 1, 1});

}  // namespace whorl::nn
