// How a next-step model does when it runs on its own output.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::workflows {

/// From best to worst. A model of another task counts as `holds`.
enum class RolloutOutcome : std::uint8_t {
  holds,
  falls_behind,  ///< A baseline does as well at the last lead time, or on average over the lead times.
  blows_up,
};

/// Returns the name that JSON files use.
constexpr std::string_view outcome_name(RolloutOutcome outcome) {
  return std::array{"holds", "falls behind", "blows up"}[static_cast<std::size_t>(outcome)];
}

/// Returns words to put after a model's VRMSE, or none if its rollout holds.
inline std::string remark_on(RolloutOutcome outcome) {
  return outcome == RolloutOutcome::holds ? "" : " (its rollout " + std::string(outcome_name(outcome)) + ")";
}

/// Returns `holds` for any name that is not another outcome's.
constexpr RolloutOutcome rollout_outcome_named(std::string_view name) {
  for (const RolloutOutcome outcome : {RolloutOutcome::falls_behind, RolloutOutcome::blows_up}) {
    if (name == outcome_name(outcome)) return outcome;
  }
  return RolloutOutcome::holds;
}

}  // namespace whorl::workflows
