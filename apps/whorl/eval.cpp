#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/report/usages.h>

namespace whorl::app {

void eval(const Invocation& invocation) {
  EvaluateOptions options;
  bool json = false;
  if (!parse(invocation, usage_of(options), "whorl eval run --data held-out.h5 --picture error.svg", &json)) return;
  options.physics = json;
  const EvaluateResult result = evaluate(invocation.context(), options);
  print_on_root(invocation, json ? result.json : result.text);
}

}  // namespace whorl::app
