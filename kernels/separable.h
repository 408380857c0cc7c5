// Separable linear maps, which cover padding, average pooling and up-sampling. An output cell is a weighted sum of
// input cells, and each weight is a product over the axes. An op describes one axis as a type with two functions:
//
//   sources(output, visit)  calls visit(input, weight) for each input cell that an output cell reads;
//   targets(input, visit)   calls visit(output, weight) for each output cell that reads an input cell.
//
// cpu/resample.h and cuda/resample.cuh apply the maps. The backward pass gathers over the targets, so it needs no
// atomics.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/kernels/host_device.h>

namespace whorl::kernels {

template <class Axis>
using Axes = std::array<Axis, 3>;

template <class Axis>
struct Transposed {
  Axis axis;

  template <class Visit>
  WHORL_HOST_DEVICE void sources(Index output, const Visit& visit) const {
    axis.targets(output, visit);
  }
};

template <class Axis>
Axes<Transposed<Axis>> transposed(const Axes<Axis>& axes) {
  return {{{axes[0]}, {axes[1]}, {axes[2]}}};
}

}  // namespace whorl::kernels
