#pragma once

#include <optional>
#include <string>

namespace whorl::les {

/// The command line of one episode. It has a tag or a constant.
struct EpisodeRequest {
  std::string parameters;
  std::string start;
  std::optional<std::string> tag;  ///< Of its keys in the store that SSDB names.
  double smagorinsky = 0;
};

/// Runs the episode, and prints what it cost.
void run_episode(const EpisodeRequest& request);

}  // namespace whorl::les
