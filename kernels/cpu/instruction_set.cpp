#include <hwy/targets.h>
#include <whorl/kernels/cpu/instruction_set.h>

namespace whorl::kernels::cpu {

std::string instruction_set() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()); }

}  // namespace whorl::kernels::cpu
