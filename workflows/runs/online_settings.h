#pragma once

#include <whorl/workflows/options/store_options.h>

namespace whorl::workflows {

/// The flags with which `whorl train` takes its samples from running solvers.
struct OnlineSettings {
  bool enabled = false;
  std::string keys;
  std::optional<double> reservoir;
  std::optional<Index> first_samples;
  std::optional<double> reuse;
  bool back_pressure = false;
  std::optional<double> patience;
  StoreSettings store;

  OptionGroup options();
};

struct TrainSettings;

/// Refuses the flags that do not go with `--online`, or with its absence, and fills in what needs no sample.
void resolve_online(TrainSettings& settings);

/// Tries the files and the folder that training will need, and leaves them as they are.
void check_before_waiting(const TrainSettings& settings, bool starts_afresh);

}  // namespace whorl::workflows
