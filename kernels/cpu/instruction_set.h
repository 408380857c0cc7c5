// Reports which SIMD instruction set was chosen at run time.
#pragma once

#include <string>

namespace whorl::kernels::cpu {

/// Returns the name of the instruction set that the CPU kernels use, such as "AVX2".
std::string instruction_set();

}  // namespace whorl::kernels::cpu
