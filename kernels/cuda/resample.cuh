// The CUDA implementation of the separable maps in separable.h. A thread gathers one value, or one pack of channels.
#pragma once

#include <whorl/kernels/separable.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::cuda {

/// A map from `in` to `out`.
template <class Axis>
struct Resampling {
  Axes<Axis> axes;
  View in;
  Output out;
};

template <class Axis, class A>
__global__ void gather_kernel(const __grid_constant__ Resampling<Axis> map) {
  for (const Index pack : each_index(map.out.size() / A::width)) {
    const Position at = locate(pack * A::width, map.out.shape);
    typename A::Values sums{};
    map.axes[0].sources(at.z, [&](Index z, float weight_z) {
      map.axes[1].sources(at.y, [&](Index y, float weight_y) {
        map.axes[2].sources(at.x, [&](Index x, float weight_x) {
          const auto values = A::load(map.in, map.in.shape.offset(at.n, z, y, x) + at.c);
          for (int k = 0; k < A::width; ++k) sums[k] += weight_z * weight_y * weight_x * values[k];
        });
      });
    });
    A::put(map.out, pack * A::width, sums);
  }
}

/// Registers the "scalar" and "packed" variants of a kernel. `Describe` converts the kernel's arguments to a
/// Resampling.
template <class Args, auto Describe>
struct Resampler {
  template <bool Packed>
  static void run(const Args& args, const Context& context) {
    const auto map = Describe(args);
    using Axis = decltype(map.axes)::value_type;
    auto* kernel = gather_kernel<Axis, AccessFor<float, Packed>>;
    if (map.in.dtype == DType::bfloat16) kernel = gather_kernel<Axis, AccessFor<Bfloat16, Packed>>;
    launch_over(map.out.size() / (Packed ? packed_width(map.in.dtype) : 1), kernel, context.stream, map);
  }

  static bool can_pack(const Args& args) {
    return args.subject().shape.c % packed_width(args.subject().dtype) == 0 && operands_are_aligned(args);
  }

  Register<Args> one_value{{.name = "scalar", .target = Target::cuda, .run = run<false>}};
  Register<Args> sixteen_bytes{
      {.name = "packed", .target = Target::cuda, .run = run<true>, .supports = can_pack, .preference = 1}};
};

}  // namespace whorl::kernels::cuda
