// The CUDA side of separable.h: a thread gathers one output value.
#pragma once

#include <whorl/core/view.h>
#include <whorl/kernels/separable.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::cuda {

template <class Axis>
__global__ void gather_kernel(Axes<Axis> axes, View in, Output out) {
  for (const Index i : each_index(out.size())) {
    const Position at = locate(i, out.shape);
    float sum = 0;
    axes[0].sources(at.z, [&](Index z, float weight_z) {
      axes[1].sources(at.y, [&](Index y, float weight_y) {
        const float* row = in.as() + in.shape.offset(at.n, z, y, 0) + at.c;
        axes[2].sources(at.x,
                        [&](Index x, float weight_x) { sum += weight_z * weight_y * weight_x * row[x * in.shape.c]; });
      });
    });
    put(out.as()[i], sum, out.accumulate);
  }
}

template <class Axis>
void resample(const Axes<Axis>& axes, const View& in, const Output& out, const Stream& stream) {
  launch_over(out.size(), gather_kernel<Axis>, stream, axes, in, out);
}

}  // namespace whorl::kernels::cuda
