// Software models of the bfloat16 instructions, for machines that lack them.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

#include <vector>

namespace whorl::test {

/// Returns Whorl's AMX and AVX-512 code on the software models, and then the units that this machine really has.
const std::vector<kernels::bf16::Unit>& bf16_units();

}  // namespace whorl::test
