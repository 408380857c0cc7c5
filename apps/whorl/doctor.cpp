#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/bench/doctor.h>

namespace whorl::app {

void doctor(const Invocation& invocation) {
  DoctorOptions options;
  bool json = false;
  if (!parse(invocation, usage_of(options), "srun whorl doctor", &json)) return;
  const std::string findings = workflows::doctor(invocation.context(), options, json ? nullptr : print_now);
  if (json) print_on_root(invocation, findings);
}

}  // namespace whorl::app
