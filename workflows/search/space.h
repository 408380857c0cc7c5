// The search space: the values that a search draws each trial's options from.
#pragma once

#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// The values of one training option: a list of choices, or if that is empty, a range.
struct Dimension {
  std::string name;
  std::vector<Words> choices;
  double low = 0;
  double high = 0;
  bool is_logarithmic = false;
  bool is_whole = false;

  /// Returns a trial's value. It depends only on the seed, the name and the trial, and not on other dimensions.
  Words draw(Index seed, Index trial) const;
  /// Returns text such as "lr from 0.0001 to 0.01, log-uniform", which search.json stores.
  std::string describe() const;
};

struct Space {
  /// Reads the [space] table of a case file. Refuses values that `train` would refuse.
  static Space read(const std::string& path, Index seed);

  /// Refuses an option that is both set in `shared` and searched.
  void require_unset_in(TrainOptions shared) const;
  /// Returns the shared options together with the values that this trial draws.
  TrainOptions options_of(Index trial, TrainOptions shared) const;

  std::vector<Dimension> dimensions;
  Index seed = 0;
};

}  // namespace whorl::workflows
