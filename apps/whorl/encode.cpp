#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/archive/usages.h>

namespace whorl::app {

void encode(const Invocation& invocation) {
  EncodeOptions options;
  bool json = false;
  if (!parse(invocation, usage_of(options), "whorl encode --data flow.h5 --max-error 0.01 --out flow.coded.h5", &json))
    return;
  options.measure_errors = json;
  const EncodeResult result = workflows::encode(invocation.context(), options);
  if (json) print_on_root(invocation, result.json);
}

}  // namespace whorl::app
