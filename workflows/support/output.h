// What the commands print, and where they may write.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/workflows/options/option.h>

#include <nlohmann/json_fwd.hpp>

namespace whorl::workflows {

using Json = nlohmann::ordered_json;

Option json_option(bool& target);

/// Numbers that are not finite become null.
std::string to_text(const Json& json);

/// A line on standard error, from the root.
void say(const dist::Group& group, const std::string& line);

/// "1 sample", "2 samples"
std::string count_of(Index count, std::string_view noun);

/// "42 s", "5 min 03 s", "2 h 10 min"
std::string format_duration(double seconds);

/// The last `dimensions` axes.
std::vector<Index> space_axes(const Extent& extent, int dimensions);
Extent extent_from(std::span<const Index> space_axes);

/// Refuses a file that exists, unless it may be overwritten, and in any case one of the command's own inputs.
void require_free(const std::string& path, bool overwrite, const Words& inputs);
/// With the folders above it, unless it is there.
void make_out_folder(const std::string& folder);

}  // namespace whorl::workflows
