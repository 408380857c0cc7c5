// The metrics.jsonl of `whorl rl`, from which the report is made. docs/reference/formats.md describes its lines.
#pragma once

#include <whorl/apps/rl/episode.h>
#include <whorl/io/support/log_file.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>

namespace whorl::rl {

struct Iteration {
  Index number = 0;  ///< Counted from 1.
  double seconds = 0;
  double mean_return = 0;
  double mean_cs = 0;
  Losses losses;
};

class MetricsLog {
 public:
  /// Reads the file, skipping the lines after `last_iteration` and any line that a killed job left unfinished.
  MetricsLog(std::filesystem::path path, Index last_iteration);

  /// Rewrites the file without the skipped lines. Call this before `add`.
  void drop_skipped_lines();

  void add(const Iteration& iteration);
  /// Logs an evaluation episode, or a failed episode of any kind.
  void add(const EpisodeResult& result, Index iteration);

  /// Returns the uniform constant that had the highest return.
  std::optional<double> best_constant() const;
  /// Returns a sentence that compares the last greedy episode with the best constant, and says what failed.
  std::string verdict() const;
  /// Returns the run's main figures as JSON.
  std::string summary() const;

  std::vector<Iteration> iterations;
  std::map<Index, Score> greedy;  ///< The greedy episodes' scores, by iteration.
  std::map<double, Score> constants;
  std::vector<std::string> failures;
  std::set<double> failed_constants;  ///< The constants of which every episode has failed.

 private:
  bool take(const std::string& line, Index last_iteration);
  void append(const std::string& line);

  std::filesystem::path path_;
  std::string kept_lines_;
  std::optional<io::LogFile> file_;
};

}  // namespace whorl::rl
