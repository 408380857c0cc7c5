// Showing what this machine offers, and checking that training works on it.
#pragma once

#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct DoctorOptions {
  bool no_trial = false;  ///< Leaves out the few training steps that are compared with those of one CPU.
};

/// Returns the table of these options, which refers to them.
Usage usage_of(DoctorOptions& options);

/// Returns the findings as JSON, and throws if the trial run fails. On the root, `show` gets them as text: the
/// machine's description comes before the trial starts, so that it is seen even if the trial fails or hangs.
std::string doctor(const Context& context, const DoctorOptions& options,
                   const std::function<void(const std::string&)>& show = {});

}  // namespace whorl::workflows
