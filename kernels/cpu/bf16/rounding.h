// From float32 to the operands of a Product. All of these round to the nearest.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::bf16 {

/// `count` is a multiple of `tile` in all three.
void round(const float* values, Index count, Bfloat16* rounded);

/// `pairs` may be the memory of either operand.
void round_to_pairs(const float* firsts, const float* seconds, Index count, Pair* pairs);

/// From `count` rows of `columns` pairs to a row for each column, `step` pairs apart.
void transpose(const Pair* pairs, Index count, Index columns, Pair* transposed, Index step);

}  // namespace whorl::kernels::bf16
