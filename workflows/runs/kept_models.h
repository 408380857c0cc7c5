// Keeps the models of version 1 when training replaces them. Archives of that version hold no copy by default, and so
// would be lost with them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace whorl::workflows {

/// Copies each model of version 1 in a run's folder to a name that training never replaces or removes.
void keep_version_1_models(const std::filesystem::path& run);

/// Returns the paths of those copies.
std::vector<std::string> kept_models(const std::filesystem::path& run);

}  // namespace whorl::workflows
