#include <fmt/ranges.h>
#include <whorl/apps/rl/metrics_log.h>
#include <whorl/core/check.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

namespace whorl::rl {

using workflows::count_of;
using workflows::Json;
using workflows::to_text;

namespace {

std::string line_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Returns a number from a line of the log, in which null stands for a value that is not finite.
double number_at(const Json& line, const char* key) {
  return line.at(key).is_null() ? NAN : line.at(key).get<double>();
}

Score score_in(const Json& line) {
  return {.total = line.at("held_out_return"),
          .mean_cs = line.at("mean_cs"),
          .cs_spread = line.at("cs_spread"),
          .spectrum = line.at("spectrum")};
}

}  // namespace

MetricsLog::MetricsLog(std::filesystem::path path, Index last_iteration) : path_(std::move(path)) {
  std::ifstream lines(path_);
  for (std::string line; std::getline(lines, line);) {
    if (take(line, last_iteration)) kept_lines_ += line + '\n';
  }
}

bool MetricsLog::take(const std::string& line, Index last_iteration) {
  try {
    const Json json = Json::parse(line);
    const Index iteration = json.at("iteration");
    if (iteration > last_iteration) return false;
    if (json.contains("failure")) {
      failures.push_back(json.at("failure"));
      if (json.contains("failed_constant")) failed_constants.insert(json.at("failed_constant").get<double>());
    } else if (json.contains("constant")) {
      constants[json.at("constant").get<double>()] = score_in(json);
      failed_constants.erase(json.at("constant").get<double>());
    } else if (json.contains("held_out_return")) {
      greedy[iteration] = score_in(json);
    } else {
      iterations.push_back({.number = iteration,
                            .seconds = json.at("seconds"),
                            .mean_return = json.at("return"),
                            .mean_cs = json.at("mean_cs"),
                            .losses = {.policy = number_at(json, "policy_loss"),
                                       .value = number_at(json, "value_loss"),
                                       .clipped = json.at("clipped")}});
    }
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

void MetricsLog::drop_skipped_lines() { file_.emplace(path_, kept_lines_); }

void MetricsLog::append(const std::string& line) {
  if (!file_) fail("MetricsLog: drop_skipped_lines must come before add.");
  file_->append(line + '\n');
  file_->flush_to_disk();  // so that no checkpoint outlasts the lines before it
  take(line, std::numeric_limits<Index>::max());
}

void MetricsLog::add(const Iteration& iteration) {
  append(line_of({{"iteration", iteration.number},
                  {"return", iteration.mean_return},
                  {"mean_cs", iteration.mean_cs},
                  {"policy_loss", iteration.losses.policy},
                  {"value_loss", iteration.losses.value},
                  {"clipped", iteration.losses.clipped},
                  {"seconds", iteration.seconds}}));
}

void MetricsLog::add(const EpisodeResult& result, Index iteration) {
  Json line{{"iteration", iteration}};
  if (result.failure.empty()) {
    if (result.episode.kind == Episode::Kind::greedy) line["iteration"] = result.episode.number;
    if (result.episode.kind == Episode::Kind::constant) line["constant"] = result.episode.constant;
    line.update(Json{{"held_out_return", result.score.total},
                     {"mean_cs", result.score.mean_cs},
                     {"cs_spread", result.score.cs_spread},
                     {"spectrum", result.score.spectrum}});
  } else {
    line["failure"] = result.failure;
    if (result.episode.kind == Episode::Kind::constant) line["failed_constant"] = result.episode.constant;
  }
  append(line_of(line));
}

std::optional<double> MetricsLog::best_constant() const {
  const auto best = std::ranges::max_element(constants, {}, [](const auto& entry) { return entry.second.total; });
  return best == constants.end() ? std::nullopt : std::optional(best->first);
}

std::string MetricsLog::verdict() const {
  if (greedy.empty()) return "The policy has not been judged yet.";
  const auto& [iteration, score] = *greedy.rbegin();
  std::string text =
      fmt::format("After {}, the greedy return from the held-out state is {:.2f}, at a mean Cs of {:.3f}.",
                  count_of(iteration, "iteration"), score.total, score.mean_cs);
  if (const std::optional<double> best = best_constant())
    text += fmt::format(" The best constant, {}, gives {:.2f}.", *best, constants.at(*best).total);
  if (!failed_constants.empty()) {
    text += fmt::format(" Every episode with Cs {} failed, so the comparison lacks {}.",
                        fmt::join(failed_constants, " or "), count_of(std::ssize(failed_constants), "constant"));
  }
  if (!failures.empty())
    text += fmt::format(" No return counts the {} that failed, which the report lists.",
                        count_of(std::ssize(failures), "episode"));
  return text;
}

std::string MetricsLog::summary() const {
  const std::optional<double> best = best_constant();
  return to_text({{"iterations", iterations.empty() ? 0 : iterations.back().number},
                  {"untrained_return", greedy.contains(0) ? greedy.at(0).total : NAN},
                  {"held_out_return", greedy.empty() ? NAN : greedy.rbegin()->second.total},
                  {"best_constant", best.value_or(NAN)},
                  {"best_constant_return", best ? constants.at(*best).total : NAN},
                  {"failures", failures.size()},
                  {"failed_constants", failed_constants}});
}

}  // namespace whorl::rl
