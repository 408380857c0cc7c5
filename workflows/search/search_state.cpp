#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/workflows/search/search_state.h>
#include <whorl/workflows/support/chart.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr int search_file_version = 2;
constexpr Index most_trials_listed = 20;

/// Returns a JSON number or boolean if the words are one, and otherwise text.
Json value_from(const Words& words) {
  if (words.size() != 1) return words;
  const Json parsed = Json::parse(words[0], nullptr, /*allow_exceptions=*/false);
  return parsed.is_number() || parsed.is_boolean() ? parsed : Json(words[0]);
}

/// Returns a line of a search's identity with its option's name spelled as messages spell it.
std::string respelled(const std::string& line) {
  const std::string prefix = dashed("");
  const std::size_t space = line.find(' ');
  if (!line.starts_with(prefix) || space == std::string::npos) return line;
  return to_string(OptionName{line.substr(prefix.size(), space - prefix.size())}) + line.substr(space);
}

void require_identity(const Words& stored, const Words& wanted, const std::string& file) {
  const auto first_not_in = [](const Words& some, const Words& others) {
    const auto found =
        std::ranges::find_if(some, [&](const auto& line) { return std::ranges::count(others, line) == 0; });
    return found != some.end() ? *found : "";
  };
  const std::string gone = first_not_in(stored, wanted);
  const std::string added = first_not_in(wanted, stored);
  require(gone.empty() && added.empty(), "{} is of a search {} {}. Choose another {}, or replace it with {}.", file,
          gone.empty() ? "without" : "with", respelled(gone.empty() ? added : gone), "out"_option, "overwrite"_option);
}

}  // namespace

Json SearchState::to_json() const {
  Json json{
      {"format_version", search_file_version}, {"identity", identity}, {"total_steps", 0}, {"ranking", Json::array()}};
  Index steps = 0;
  for (const Index number : halving.ranking()) {
    const Trial& trial = halving.trials[number];
    if (trial.results.empty() && trial.failure.empty()) continue;
    Json entry{{"trial", number}, {"values", Json::object()}, {"steps", trial.steps}, {"rungs", Json::array()}};
    for (const Dimension& dimension : space.dimensions)
      entry["values"][dimension.name] = value_from(dimension.draw(space.seed, number));
    for (const auto& [step, vrmse, rollout] : trial.results) {
      entry["rungs"].push_back({{"step", step}, {"val_vrmse", vrmse}});
      if (rollout != RolloutOutcome::holds) entry["rungs"].back()["val_rollout"] = outcome_name(rollout);
    }
    if (!trial.failure.empty()) entry["failure"] = trial.failure;
    json["ranking"].push_back(entry);
    steps += trial.steps;
  }
  json["total_steps"] = steps;
  return json;
}

void SearchState::continue_from(const std::string& text, const std::string& file) {
  try {
    const Json json = Json::parse(text);
    const bool is_version_1 = json.at("format_version") == 1;
    require(is_version_1 || json.at("format_version") == search_file_version,
            "{} has a format that this Whorl does not know. Use a newer Whorl.", file);
    require_identity(json.at("identity"), Json::parse(to_text(is_version_1 ? version_1_identity() : identity)), file);
    for (const Json& entry : json.at("ranking")) {
      const Index number = entry.at("trial");
      require(number >= 0 && number < std::ssize(halving.trials), "{} already has more than {} {}. Raise that.", file,
              "trials"_option, halving.trials.size());
      Trial& trial = halving.trials[number] = {.steps = entry.at("steps"), .failure = entry.value("failure", "")};
      for (const Json& rung : entry.at("rungs"))
        trial.results.push_back({.step = rung.at("step"),
                                 .vrmse = rung.at("val_vrmse"),
                                 .rollout = rollout_outcome_named(rung.value("val_rollout", ""))});
    }
  } catch (const Json::exception&) {
    fail<InputError>("{} is damaged, or is not from whorl tune. Choose another {}, or start afresh with {}.", file,
                     "out"_option, "overwrite"_option);
  }
}

std::string SearchState::values_of(Index trial) const {
  Words values;
  for (const Dimension& dimension : space.dimensions)
    values.push_back(dimension.name + ' ' + to_string(dimension.draw(space.seed, trial)));
  return fmt::to_string(fmt::join(values, ", "));
}

std::string SearchState::ranking_table() const {
  std::string table = fmt::format("{:>5}{:>7}{:>9}{:>11}  {}\n", "place", "trial", "steps", "val VRMSE", "settings");
  const std::vector<Index> ranking = halving.ranking();
  for (Index place = 0; place < std::min(std::ssize(ranking), most_trials_listed); ++place) {
    const Trial& trial = halving.trials[ranking[place]];
    table +=
        fmt::format("{:>5}{:>7}{:>9}{:>11}  {}{}\n", place + 1, ranking[place], trial.steps,
                    trial.failure.empty() ? fmt::format("{:.4g}", trial.results.back().vrmse) : "failed",
                    values_of(ranking[place]), trial.failure.empty() ? remark_on(trial.results.back().rollout) : "");
  }
  const Index unlisted = std::ssize(ranking) - most_trials_listed;
  return unlisted > 0 ? table + fmt::format("search.json has {} more.\n", unlisted) : table;
}

std::string SearchState::plot() const {
  const Chart::Axis error{.label = "validation VRMSE", .logarithmic = true};
  const std::vector<Index> ranking = halving.ranking();
  const auto styled = [&](Index place) {
    if (place == 0)
      return Chart::Line{.name = fmt::format("trial {}, the best", ranking[0]), .marked = true, .colour = 1};
    return Chart::Line{.name = place == 1 ? "others" : "", .marked = true, .colour = 5};
  };
  std::vector<Chart> charts{{.title = "Trials", .x = {.label = "step"}, .y = error}};
  for (const Dimension& dimension : space.dimensions) {
    if (!value_from(dimension.draw(space.seed, 0)).is_number()) continue;
    Chart& chart = charts.emplace_back(Chart{.title = "At the first rung, by " + dimension.name,
                                             .x = {.label = dimension.name, .logarithmic = dimension.is_logarithmic},
                                             .y = error});
    for (Index place = std::ssize(ranking); place-- > 0;) {
      const Json value = value_from(dimension.draw(space.seed, ranking[place]));
      const Trial& trial = halving.trials[ranking[place]];
      if (trial.results.empty() || !value.is_number()) continue;
      Chart::Line& point = chart.lines.emplace_back(styled(place));
      point.x = {value.get<double>()};
      point.y = {trial.results.front().vrmse};
      point.joined = false;
    }
  }
  for (Index place = std::ssize(ranking); place-- > 0;) {
    Chart::Line& line = charts.front().lines.emplace_back(styled(place));
    for (const auto& [step, vrmse, rollout] : halving.trials[ranking[place]].results) {
      line.x.push_back(static_cast<double>(step));
      line.y.push_back(vrmse);
    }
  }
  // A trial that nearly diverged would squeeze all others into a line.
  const double highest = 100 * halving.trials[ranking[0]].results.back().vrmse;
  for (Chart& chart : charts) {
    for (Chart::Line& line : chart.lines) std::ranges::replace_if(line.y, [&](double y) { return y > highest; }, NAN);
  }
  return to_svg(charts);
}

}  // namespace whorl::workflows
