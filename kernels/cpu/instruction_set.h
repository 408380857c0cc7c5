#pragma once

#include <string>

namespace whorl::kernels::cpu {

/// The one that the CPU kernels use here, such as "AVX2".
std::string instruction_set();

}  // namespace whorl::kernels::cpu
