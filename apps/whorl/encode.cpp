#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/io/support/interruption.h>
#include <whorl/workflows/archive/usages.h>

namespace whorl::app {

void encode(const Invocation& invocation) {
  EncodeOptions options;
  if (!parse(invocation, usage_of(options), "whorl encode run --data flow.h5 --out latent.h5")) return;
  io::detail::remove_unfinished_files_on_signals();
  workflows::encode(invocation.context(), options);
}

}  // namespace whorl::app
