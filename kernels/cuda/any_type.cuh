// An operand whose type is known only at run time. All threads take the same branch, so one kernel serves any mixture
// of float32 and bfloat16 at almost no cost.
#pragma once

#include <whorl/kernels/cuda/access.cuh>

namespace whorl::kernels::cuda {

struct AnyType {
  AnyType() = default;
  explicit AnyType(const View& view) : data(view.data), is_narrow(view.dtype == DType::bfloat16) {}
  explicit AnyType(const Output& output)
      : data(output.data), is_narrow(output.dtype == DType::bfloat16), accumulates(output.accumulate) {}

  template <int Width>
  __device__ std::array<float, Width> load(Index first) const {
    return is_narrow ? Access<Bfloat16, Width>::load(static_cast<const Bfloat16*>(data) + first)
                     : Access<float, Width>::load(static_cast<const float*>(data) + first);
  }

  template <int Width>
  __device__ void put(Index first, std::array<float, Width> values) const {
    if (accumulates) Access<float, Width>::add(values, load<Width>(first));
    if (is_narrow) {
      Access<Bfloat16, Width>::store(static_cast<Bfloat16*>(data) + first, values);
    } else {
      Access<float, Width>::store(static_cast<float*>(data) + first, values);
    }
  }

  __device__ float operator[](Index index) const { return load<1>(index)[0]; }
  __device__ void put(Index index, float value) const { put<1>(index, std::array{value}); }

  void* data = nullptr;
  bool is_narrow = false;
  bool accumulates = false;
};

}  // namespace whorl::kernels::cuda
