#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/apps/labs/checker/verdict.h>

namespace whorl::labs {

Conduct check_row(std::string_view /*variant*/, const KernelCase& /*trial*/, bool /*follow_warps*/) {
  reject("This check needs the emulated build.");
}

}  // namespace whorl::labs
