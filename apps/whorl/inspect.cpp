#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/inspect/usages.h>

namespace whorl::app {

void inspect(const Invocation& invocation) {
  InspectOptions options;
  bool json = false;
  if (!parse(invocation, usage_of(options), "whorl inspect --data jet.h5 --fields u,v --axes tyx", &json)) return;
  const InspectResult result = workflows::inspect(invocation.context(), options, json ? nullptr : print_now);
  if (json) print_on_root(invocation, result.json);
}

}  // namespace whorl::app
