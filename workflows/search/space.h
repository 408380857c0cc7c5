// The settings that a search draws from.
#pragma once

#include <whorl/workflows/runs/train_settings.h>

namespace whorl::workflows {

/// One flag of `train`: some choices, or else a range.
struct Dimension {
  std::string name;
  std::vector<Words> choices;
  double low = 0;
  double high = 0;
  bool is_logarithmic = false;
  bool is_whole = false;

  /// A function of the seed, the name and the trial, so other dimensions do not change it.
  Words draw(Index seed, Index trial) const;
  std::string describe() const;
};

struct Space {
  /// The [space] table of a case file. Refuses values that `train` would.
  static Space read(const std::string& path, Index seed);

  /// Refuses a setting that is both fixed and searched.
  void require_unset_in(TrainSettings shared) const;
  TrainSettings settings_of(Index trial, TrainSettings shared) const;

  std::vector<Dimension> dimensions;
  Index seed = 0;
};

}  // namespace whorl::workflows
