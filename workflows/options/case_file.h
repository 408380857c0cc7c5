// Flags as the keys of a TOML file.
#pragma once

#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

/// Refuses a key that is no flag, and names the nearest one.
Given read_case_file(const std::string& path, const Usage& usage);

/// The present value of each flag in these groups.
std::string to_case_file(std::span<const OptionGroup> groups);

}  // namespace whorl::workflows
