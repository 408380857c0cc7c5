// Pictures of one plane of the data, of its reconstructions and of their errors.
#pragma once

#include <whorl/workflows/report/reconstructions.h>

namespace whorl::workflows {

/// Returns HTML with one channel of the first sample in each view, and the errors. For a volume, it shows a middle
/// plane that crosses any wall.
std::string draw_slices(const Reconstructions& comparison, Index channel);

/// Returns "y", or "y (cells)" if the file has no coordinates.
std::string axis_label(const Reconstructions& comparison, int axis);

}  // namespace whorl::workflows
