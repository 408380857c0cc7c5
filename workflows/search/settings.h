#pragma once

#include <whorl/workflows/runs/train_settings.h>

namespace whorl::workflows {

/// The flags of `whorl tune`.
struct SearchSettings {
  TrainSettings shared;  ///< By all trials. Its `out`, `max_time` and `overwrite` are the search's.
  std::string case_path;
  Index trials = 27;
  Index rungs = 3;
  Index reduction = 3;
  bool json = false;

  Usage usage();
};

}  // namespace whorl::workflows
