#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/io/support/interruption.h>
#include <whorl/workflows/archive/usages.h>

#include <utility>

namespace whorl::app {

void decode(const Invocation& invocation) {
  DecodeOptions options;
  if (!parse(invocation, usage_of(options), "whorl decode run latent.h5 --out restored.h5")) return;
  if (options.input.empty()) std::swap(options.run, options.input);  // A single operand is the input.
  io::detail::remove_unfinished_files_on_signals();
  workflows::decode(invocation.context(), options);
}

}  // namespace whorl::app
