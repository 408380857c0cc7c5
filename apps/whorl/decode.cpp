#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/archive/usages.h>

namespace whorl::app {

void decode(const Invocation& invocation) {
  DecodeOptions options;
  bool json = false;
  if (!parse(invocation, usage_of(options), "whorl decode archive.h5 --out restored/", &json)) return;
  const workflows::DecodeResult result = workflows::decode(invocation.context(), options);
  if (json) print_on_root(invocation, result.json);
}

}  // namespace whorl::app
