// The two SIMD loops that every value passes through on its way into a batch.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::io::detail {

/// Computes to[x] = (from[x * step] - offset) * gain. Returns false if an input or a result may not be a finite float.
bool normalize_row(const float* from, Index step, Index count, double offset, double gain, float* to);
bool normalize_row(const double* from, Index step, Index count, double offset, double gain, float* to);

/// Transposes values from channels first to channels last.
void interleave(const float* planes, Index cells, Index channels, float* to);

/// Does both in one pass, for up to `most_fused_channels`. Returns false if it cannot, or if a result is not finite.
bool normalize_and_interleave(const float* planes, Index cells, std::span<const double> offsets,
                              std::span<const double> gains, float* to);
constexpr Index most_fused_channels = 4;

}  // namespace whorl::io::detail
