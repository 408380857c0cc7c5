#pragma once

#include <whorl/core/profile.h>
#include <whorl/dist/ranks/group.h>

#include <filesystem>

namespace whorl::nn {

/// Has the root write all ranks' entries into the folder: as tables in profile.txt, and as a Chrome trace in
/// profile.trace.json.
/// Returns the tables there.
std::string write_profile(const std::filesystem::path& folder, const std::vector<Profile::Entry>& mine,
                          const dist::Group& group);

}  // namespace whorl::nn
