// Converts float32 to the operands of a Product, rounding to nearest. Every `count` is a multiple of `fragment_size`.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::bf16 {

void round(const float* values, Index count, Bfloat16* rounded);

/// Rounds and interleaves two arrays. `pairs` may alias either array.
void round_to_pairs(const float* firsts, const float* seconds, Index count, Pair* pairs);

/// Transposes a `count` x `columns` matrix of pairs. The rows of the result are `step` pairs apart.
void transpose(const Pair* pairs, Index count, Index columns, Pair* transposed, Index step);

}  // namespace whorl::kernels::bf16
