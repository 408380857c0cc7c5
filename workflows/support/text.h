// Counts and durations as text for messages.
#pragma once

#include <whorl/core/shape.h>

#include <string>
#include <string_view>

namespace whorl::workflows {

/// Returns text such as "1 sample" or "2 samples".
std::string count_of(Index count, std::string_view noun);

/// Returns text such as "42 s", "5 min 03 s" or "2 h 10 min".
std::string format_duration(double seconds);

/// Returns a unit that can be squared or divided by: "m", but "(m/s)".
std::string as_factor(const std::string& unit);

}  // namespace whorl::workflows
