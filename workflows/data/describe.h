// Data and tasks in words, for messages and reports.
#pragma once

#include <whorl/io/select/dataset.h>

#include <optional>
#include <string>

namespace whorl::workflows {

/// Returns text such as "300 samples of 60 x 114 with 2 channels (u, v)".
std::string describe(const io::Dataset& data);

/// Returns the data's letters for these axes, such as "xz", or `if_none` if there are none.
std::string letters_of(const io::AxisSet& axes, const io::Dataset& data, const std::string& if_none = "");

/// Returns a warning if the way in which the data is stored would make training on it slow.
std::optional<std::string> storage_warning(const io::Dataset& data, Index batch);

}  // namespace whorl::workflows
