// Searches for the options with which a run does best, as `whorl tune` does.
#pragma once

#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/support/context.h>

#include <filesystem>
#include <optional>
#include <string>

namespace whorl::workflows {

struct TuneOptions {
  /// The options that all trials share. In `records`, `out`, `max_time` and `overwrite` apply to the whole search.
  TrainOptions shared;
  std::string
      space_file;  ///< A case file whose [space] table has the values to draw from. Its other keys are not read.
  Index trials = 27;
  Index rungs = 3;      ///< The number of lengths at which trials are compared; 1 for plain random search.
  Index reduction = 3;  ///< One trial in so many goes on from each rung, for so many times the steps.
  /// The `whorl` program, which runs each trial in a process of its own. A name without a slash is looked up in PATH.
  std::string program = "whorl";
};

struct TuneResult {
  struct Best {
    Index trial = 0;
    double validation_vrmse = 0;
    std::filesystem::path run;        ///< The trial's run folder.
    std::filesystem::path case_file;  ///< Its options, for `read_train_options`.
    std::filesystem::path plot;       ///< An SVG figure of all trials.
  };

  std::string paused_by;     ///< "max-time" or a signal's name. Empty if the search has finished.
  std::optional<Best> best;  ///< Set if the search has finished.
  std::string ranking;       ///< A table of the best trials, if the search has finished.
  std::string json;          ///< The text of search.json.
};

/// Runs one trial at a time on each rank, by successive halving. A search that the folder already holds is continued.
/// Locks and signals are as for `train`. Throws an Error if every trial fails.
TuneResult tune(const Context& context, const TuneOptions& options);

}  // namespace whorl::workflows
