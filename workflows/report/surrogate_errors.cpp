#include <fmt/ranges.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

/// Leaves out the mean field if there are few samples, since each of them then has a large share in that mean.
Words fair_baselines(const Json& scores) {
  Words names = baselines_of(scores);
  if (scores["samples"] < 20) std::erase(names, "mean_field");
  return names;
}

}  // namespace

Words baselines_of(const Json& scores) {
  Words names;
  for (const auto& [name, entry] : scores.items()) {
    if (entry.contains("vrmse")) names.push_back(name);
  }
  return names;
}

bool beats_baselines(const Json& scores) {
  return std::ranges::all_of(fair_baselines(scores), [&](const std::string& name) {
    return scores["vrmse"].get<double>() < 0.99 * scores[name]["vrmse"].get<double>();
  });
}

std::string surrogate_verdict(const Json& scores) {
  if (!std::isfinite(scores["vrmse"].get<double>()))
    return "The VRMSE is not a number here, since the targets do not vary.";
  Words others;
  for (const std::string& name : fair_baselines(scores))
    others.push_back(fmt::format("{:.3g} for {}{}", scores[name]["vrmse"].get<double>(),
                                 name == "persistence" ? "" : "the ", label_of(name)));
  return fmt::format(
      "The model {}: its VRMSE{} is {:.3g}, against {}.", beats_baselines(scores) ? "wins" : "does not win",
      scores.contains("rollout") ? " after one step" : "", scores["vrmse"].get<double>(), fmt::join(others, " and "));
}

}  // namespace whorl::workflows
