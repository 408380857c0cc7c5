// Per-channel state and sums in device code, which the norm's kernels and the fused kernels share.
#pragma once

#include <whorl/kernels/norm/op.h>
#include <whorl/kernels/cuda/by_channel.cuh>

namespace whorl::kernels::norm {

/// Loads a pack from one row of a tensor of shape Layout::pairs().
template <class A>
__device__ A::Values row_of(const View& pairs, Index set, Index row, Index channel) {
  return A::Wide::load(pairs, (set * 2 + row) * pairs.shape.c + channel);
}

template <class A>
__device__ void add_powers(cuda::Sums<A, 2>& sums, const typename A::Values& x) {
  for (int k = 0; k < A::width; ++k) {
    sums[0][k] += x[k];
    sums[1][k] += typename A::Sum{x[k]} * x[k];
  }
}

/// Accumulates dy and dy * (x - mean). StoreSums divides the second sum by the standard deviation.
template <class A>
__device__ void add_gradient_terms(cuda::Sums<A, 2>& sums, const typename A::Values& dy, const typename A::Values& x,
                                   const typename A::Values& mean) {
  for (int k = 0; k < A::width; ++k) {
    sums[0][k] += dy[k];
    sums[1][k] += dy[k] * (x[k] - mean[k]);
  }
}

/// The per-channel factors of ApplyBackward, in the form dx = dy * gain - (x - mean) * tilt - drift.
template <class A>
struct BackwardFactors {
  __device__ BackwardFactors(const View& statistics, const View& weight, const View& means, Index set, Index channel)
      : mean(row_of<A>(statistics, set, 0, channel)),
        gain(A::Wide::load(weight, channel)),
        tilt(row_of<A>(means, set, 1, channel)),
        drift(row_of<A>(means, set, 0, channel)) {
    const auto reciprocal = row_of<A>(statistics, set, 1, channel);
    for (int k = 0; k < A::width; ++k) {
      gain[k] *= reciprocal[k];
      tilt[k] *= reciprocal[k] * reciprocal[k];
      drift[k] *= reciprocal[k];
    }
  }

  __device__ A::Values dx(const A::Values& x, const A::Values& dy) const {
    return A::each([&](int k) { return dy[k] * gain[k] - (x[k] - mean[k]) * tilt[k] - drift[k]; });
  }

  A::Values mean, gain, tilt, drift;
};

struct StoreSums {
  /// Pass `statistics` when the sums are gradient moments.
  StoreSums(const View& sums, const Shape& x, Index sets, const View& statistics = {})
      : sums(sums.as<double>()),
        statistics(statistics.as()),
        channels(x.c),
        count_at(2 * sets * x.c),
        cells(x.cells() / sets) {}

  __device__ void operator()(Index result, double sum) const {
    sums[result] = statistics != nullptr && result / channels % 2 == 1 ? sum * statistics[result] : sum;
    if (result == 0) sums[count_at] = static_cast<double>(cells);
  }

  double* sums;
  const float* statistics;
  Index channels;
  Index count_at;
  Index cells;
};

}  // namespace whorl::kernels::norm
