// The metrics.jsonl of `whorl rl`, from which its report is made. docs/formats.md describes the lines.
#pragma once

#include <whorl/apps/rl/episode.h>

#include <filesystem>
#include <map>

namespace whorl::app {

struct Iteration {
  Index number = 0;  ///< From 1.
  double seconds = 0;
  double mean_return = 0;
  double mean_cs = 0;
  rl::Losses losses;
};

class Journal {
 public:
  /// Passes over the lines of later iterations, and any that a killed job left unfinished.
  Journal(std::filesystem::path path, Index last_iteration);

  /// Removes those from the file. Call it before adding any.
  void tidy() const;

  void add(const Iteration& iteration);
  /// A greedy episode, a constant one, or a failure of any kind.
  void add(const Result& result, Index iteration);

  /// The one with the highest return.
  std::optional<double> best_constant() const;
  /// The last greedy episode beside that.
  std::string verdict() const;
  /// What --json prints.
  std::string summary() const;

  std::vector<Iteration> iterations;
  std::map<Index, Score> greedy;  ///< By iteration.
  std::map<double, Score> constants;
  std::vector<std::string> failures;

 private:
  bool take(const std::string& line, Index last_iteration);
  void append(const std::string& line);

  std::filesystem::path path_;
  std::string kept_;
};

}  // namespace whorl::app
