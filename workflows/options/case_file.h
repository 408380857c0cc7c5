// Case files, which hold options as the keys of a TOML file. A run's config.toml is one.
#pragma once

#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

/// Returns the words for each key, to pass to `assign`. Refuses a key that is no option, and suggests the nearest.
Given read_case_file(const std::string& path, const Usage& usage);

/// Returns the text of a case file with the present value of each option that is set.
std::string to_case_file(std::span<const OptionGroup> groups);

}  // namespace whorl::workflows
