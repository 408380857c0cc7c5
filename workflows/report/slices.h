#pragma once

#include <whorl/workflows/report/reconstructions.h>

namespace whorl::workflows {

/// HTML with the first sample's views and their errors, for one channel. Of a volume it shows a middle plane that
/// crosses any wall.
std::string draw_slices(const Reconstructions& some, Index channel);

/// "y", or "y (cells)" where the file has no coordinates.
std::string axis_label(const Reconstructions& some, int axis);

}  // namespace whorl::workflows
