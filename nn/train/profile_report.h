// Writing the profile of a run's steps to its folder.
#pragma once

#include <whorl/core/profile.h>
#include <whorl/dist/ranks/group.h>

#include <filesystem>

namespace whorl::nn {

/// Gathers all ranks' entries on the root, which writes them as tables to profile.txt and as a Chrome trace to
/// profile.trace.json. Returns the tables on the root, and an empty text on other ranks.
std::string write_profile(const std::filesystem::path& folder, const std::vector<Profile::Entry>& mine,
                          const dist::Group& group);

}  // namespace whorl::nn
