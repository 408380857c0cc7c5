#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/data/usages.h>

namespace whorl::app {

void convert(const Invocation& invocation) {
  ConvertOptions options;
  if (!parse(invocation, usage_of(options), "whorl convert --data jet.h5 --fields u,v --axes tyx --out fields.h5"))
    return;
  workflows::convert(invocation.context(), options);
}

}  // namespace whorl::app
