#pragma once

#include <whorl/kernels/host_device.h>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::cuda {

/// Where a value lies in a tensor.
struct Position {
  Index n, z, y, x, c;
};

__device__ inline Position locate(Index index, const Shape& shape) {
  const Index cell = index / shape.c;
  const Index row = cell / shape.w;
  const Index plane = row / shape.h;
  return {.n = plane / shape.d, .z = plane % shape.d, .y = row % shape.h, .x = cell % shape.w, .c = index % shape.c};
}

}  // namespace whorl::kernels::cuda
