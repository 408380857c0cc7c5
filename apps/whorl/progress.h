// Shows a subcommand's messages and progress on standard error.
#pragma once

#include <whorl/workflows/support/context.h>

namespace whorl::app {

/// Returns callbacks that show messages and progress. The progress line lasts as long as any copy of them.
workflows::Callbacks progress_callbacks();

/// Calls `print`, which writes to standard output, with no progress line in its way.
void without_progress_line(const std::function<void()>& print);

}  // namespace whorl::app
