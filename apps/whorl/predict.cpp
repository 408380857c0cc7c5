#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/infer/usages.h>

namespace whorl::app {

void predict(const Invocation& invocation) {
  PredictOptions options;
  if (!parse(invocation, usage_of(options), "whorl predict run --data start.h5 --rollout 50 --out future.h5")) return;
  workflows::predict(invocation.context(), options);
}

}  // namespace whorl::app
