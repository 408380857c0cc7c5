// Software in place of the bfloat16 instructions, for machines that lack them.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

#include <vector>

namespace whorl::test {

/// Whorl's AMX and AVX-512 code on the stand-ins, and then the units that this machine really has.
const std::vector<kernels::bf16::Unit>& bf16_units();

}  // namespace whorl::test
