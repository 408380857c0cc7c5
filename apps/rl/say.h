// Prints the messages of `whorl rl`.
#pragma once

#include <fmt/format.h>
#include <whorl/dist/ranks/group.h>

namespace whorl::app {

/// Prints a line to standard error, on the root only.
inline void say(const dist::Group& group, const std::string& line) {
  if (group.is_root()) fmt::print(stderr, "{}\n", line);
}

}  // namespace whorl::app
