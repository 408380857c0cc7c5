// The second launch of every reduction. One warp adds each result's partial sums, in a fixed order and without atomics.
#pragma once

#include <whorl/core/view.h>
#include <whorl/kernels/host_device.h>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::cuda {

template <class Term, class Store>
__global__ void reduce_partials_kernel(Index results, int terms, const __grid_constant__ Term term,
                                       const __grid_constant__ Store store) {
  for (const Index i : each_index(results * warp_size)) {
    const Index result = i / warp_size;
    const int lane = static_cast<int>(i % warp_size);
    double sum = 0;
#pragma unroll 8
    for (int k = lane; k < terms; k += warp_size) sum += term(result, k);
    for (int reach = warp_size / 2; reach > 0; reach /= 2) sum += __shfl_down_sync(~0U, sum, reach);
    if (lane == 0) store(result, sum);
  }
}

/// Calls `store(result, sum)` with the sum of `term(result, k)` for k below `terms`.
template <class Term, class Store>
void reduce_partials(Index results, Index terms, const Term& term, const Store& store, const Stream& stream) {
  launch_over(results * warp_size, reduce_partials_kernel<Term, Store>, stream, results, static_cast<int>(terms), term,
              store);
}

/// The usual `term`, for partial sums that are contiguous for each result.
struct Partials {
  const double* values;
  Index terms;

  __device__ double operator()(Index result, int k) const { return values[result * terms + k]; }
};

/// The usual `store`, which scales a sum and writes it to a float32 output.
struct StoreScaled {
  Output output;
  double scale = 1;

  __device__ void operator()(Index result, double sum) const {
    put(output.as()[result], static_cast<float>(sum * scale), output.accumulate);
  }
};

}  // namespace whorl::kernels::cuda
