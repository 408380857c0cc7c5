// Runs whorl-les for one RL episode, with actions from the tensor store or with a fixed constant.
#pragma once

#include <optional>
#include <string>

namespace whorl::les {

/// The command line of one episode, which gives either a tag or a Smagorinsky constant.
struct EpisodeRequest {
  std::string parameters;
  std::string start;
  std::optional<std::string> tag;  ///< The prefix of the episode's keys, in the store that the variable SSDB names.
  double smagorinsky = 0;
};

/// Runs the episode, and prints how long it took.
void run_episode(const EpisodeRequest& request);

}  // namespace whorl::les
