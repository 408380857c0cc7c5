#include <fmt/ranges.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::workflows {
namespace {

/// The VRMSE of the model and of each baseline, on the same examples.
struct Contest {
  double model = 0;
  std::vector<std::pair<std::string, double>> baselines;

  /// A model whose error is not finite never leads.
  bool model_leads() const {
    return std::ranges::all_of(baselines, [&](const auto& baseline) { return model < 0.99 * baseline.second; });
  }

  /// Returns words such as "0.1, against 0.3 for persistence and 1 for the mean field".
  std::string figures() const {
    Words others;
    for (const auto& [name, vrmse] : baselines)
      others.push_back(fmt::format("{:.3g} for {}{}", vrmse, name == "persistence" ? "" : "the ", label_of(name)));
    return fmt::format("{:.3g}, against {}", model, fmt::join(others, " and "));
  }
};

/// `vrmse_of` is given "model" or a baseline's name.
Contest contest_of(const Json& scores, const std::function<double(const std::string&)>& vrmse_of) {
  Contest contest{.model = vrmse_of("model")};
  for (const std::string& name : baselines_of(scores)) contest.baselines.emplace_back(name, vrmse_of(name));
  return contest;
}

/// `where` leads from a method's errors to those of a channel, or is empty for all channels.
Contest contest_at(const Json& scores, const Json::json_pointer& where) {
  return contest_of(scores, [&](const std::string& name) {
    return (name == "model" ? scores : scores[name])[where]["vrmse"].get<double>();
  });
}

Contest contest_after(const Json& scores, Index steps) {
  return contest_of(scores, [&](const std::string& name) { return scores["rollout"][name][steps - 1].get<double>(); });
}

/// A periodic flow returns to its start, so persistence is exact at some leads by chance. It is judged by at least a
/// quarter of its largest error so far.
bool is_ahead_after(const Json& scores, Index steps) {
  Contest contest = contest_after(scores, steps);
  for (auto& [name, vrmse] : contest.baselines) {
    for (Index lead = 0; lead < steps && name == "persistence"; ++lead)
      vrmse = std::max(vrmse, scores["rollout"][name][lead].get<double>() / 4);
  }
  return contest.model_leads();
}

Contest contest_over_leads(const Json& scores) {
  return contest_of(scores, [&](const std::string& name) {
    const std::vector<double> errors = scores["rollout"][name];
    return std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
  });
}

/// Returns what follows the figures for one step: how a rollout ends, and where it goes wrong.
std::string on_rollout(const Json& scores) {
  const Json& rollout = scores["rollout"];
  const Index leads = std::ssize(rollout["lead"]);
  const Contest last = contest_after(scores, leads);
  const Contest average = contest_over_leads(scores);
  std::string text;
  if (leads > 1 || !last.model_leads()) {
    text += fmt::format(" After {} from {} it is {}.", count_of(leads, "step"), count_of(rollout["starts"], "start"),
                        last.figures());
  }
  if (is_ahead_after(scores, leads) && !last.model_leads()) text += " The flow is back near its start by then.";
  if (last.model_leads() && !average.model_leads())
    text += fmt::format(" On average over those steps it is {}.", average.figures());
  Index ahead = 0;
  while (ahead < leads && contest_after(scores, ahead + 1).model_leads()) ++ahead;
  if (ahead > 0 && ahead < leads && rollout_outcome(scores) != RolloutOutcome::holds)
    text += fmt::format(" It stays ahead for {}.", count_of(ahead, "step"));
  if (rollout_outcome(scores) != RolloutOutcome::blows_up)
    text += fmt::format(" A rollout of {} does not blow up.", count_of(rollout["checked_steps"], "step"));
  return text;
}

/// Returns the channels in which a baseline is closer to the truth than the model is.
Words channels_lost(const Json& scores) {
  Words names;
  for (std::size_t c = 0; c < scores["channels"].size(); ++c) {
    const Contest contest = contest_at(scores, Json::json_pointer("/channels") / c);
    if (std::ranges::any_of(contest.baselines, [&](const auto& baseline) { return baseline.second < contest.model; }))
      names.push_back(scores["channels"][c]["name"]);
  }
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

RolloutOutcome rollout_outcome(const Json& scores) {
  if (!scores.contains("rollout")) return RolloutOutcome::holds;
  const Json& rollout = scores["rollout"];
  const Contest average = contest_over_leads(scores);
  if (!rollout["blow_up"].is_null() || std::isinf(average.model)) return RolloutOutcome::blows_up;
  return average.model_leads() && is_ahead_after(scores, std::ssize(rollout["lead"])) ? RolloutOutcome::holds
                                                                                      : RolloutOutcome::falls_behind;
}

SurrogateVerdict surrogate_verdict(const Json& scores) {
  const Contest first = contest_at(scores, Json::json_pointer());
  const bool has_rollout = scores.contains("rollout");
  const RolloutOutcome outcome = rollout_outcome(scores);
  std::string failure;
  if (outcome == RolloutOutcome::blows_up) {
    const Json& blow_up = scores["rollout"]["blow_up"];
    failure = fmt::format("The model does not win, since its rollout blows up: {}.",
                          blow_up.is_null() ? "it overflows" : blow_up["description"].get<std::string>());
  }
  if (std::isnan(first.model))
    return {.text =
                failure.empty() ? "There is no VRMSE to judge the model by, since the data does not vary." : failure};

  const std::string figures = fmt::format("VRMSE{} is {}.{}", has_rollout ? " after one step" : "", first.figures(),
                                          has_rollout ? on_rollout(scores) : "");
  if (!failure.empty()) return {.text = fmt::format("{} Its {}", failure, figures)};
  const std::string doubt = scores.contains("mean_field") && scores["samples"] < 20
                                ? " The mean field is that of these few frames, which flatters it."
                                : "";
  if (!first.model_leads()) return {.text = "The model does not win: its " + figures + doubt};
  if (outcome == RolloutOutcome::falls_behind)
    return {.text = "The model does not win, since its rollout falls behind: its " + figures + doubt};
  if (first.model >= 1)
    return {.text = "The model does not win, since the true values' own mean would do better: its " + figures};
  const Words lost = channels_lost(scores);
  return {.wins = true,
          .text = lost.empty() ? "The model wins: its " + figures
                               : fmt::format("The model wins on average, but loses in {}: its {}",
                                             fmt::join(lost, ", "), figures)};
}

}  // namespace whorl::workflows
