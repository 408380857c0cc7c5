// Pictures of one plane of the data, of its reconstructions and of their errors.
#pragma once

#include <whorl/workflows/report/reconstructions.h>

namespace whorl::workflows {

/// Returns HTML with one channel of the first sample in each view, and the errors. `what` comes before the channel's
/// name, as "Mean of " does.
std::string draw_slices(const Reconstructions& comparison, Index channel, const std::string& what = "");

/// Returns a chart of one channel along the only axis of the first sample, with a line for each view.
std::string draw_line(const Reconstructions& comparison, Index channel, const std::string& title);

}  // namespace whorl::workflows
