// The flags of `whorl rl`.
#pragma once

#include <whorl/apps/rl/learner.h>
#include <whorl/apps/rl/reference.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/store_options.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/runs/run_folder.h>

namespace whorl::rl {

/// The defaults are Relexi's.
struct Settings {
  std::string case_path;

  std::string command = "whorl-les {parameters} {start} --tag {tag}";
  std::string parameters;
  workflows::Words starts;
  std::string held_out;
  std::vector<std::string> held_out_states;  ///< Each state that `held_out` names.
  Mesh mesh;
  std::optional<Index> environments;
  double timeout = 120;
  workflows::StoreSettings store;

  std::string reference;
  std::string convention;
  Index kmax = 9;
  double alpha = 0.4;

  Index iterations = 4000;
  Index episodes = 16;
  Index peers = 1;
  std::string ratio = "joint";
  std::string schedule = "constant";
  PpoOptions ppo;
  Index seed = 0;

  Index evaluate_every = 10;
  workflows::Words constants{"0", "0.1", "0.12", "0.14", "0.15", "0.16", "0.17", "0.18", "0.2", "0.25"};

  workflows::Machine machine;
  std::string out;
  bool overwrite = false;
  std::optional<double> max_time;
  bool json = false;

  /// Returns the options that the run's config.toml records.
  std::vector<workflows::OptionGroup> recorded();
  workflows::Usage usage();

  /// Finds the input files, names each start state, and fills in what depends on other settings.
  void resolve();

  Reference read_reference() const { return {reference, convention == "textbook", kmax, alpha}; }
  std::vector<double> constant_values() const;

  /// Returns the settings that must not change when a run is continued. `fingerprint` hashes an input file.
  workflows::Metadata identity(const Reference& spectrum,
                               const std::function<std::string(const std::string&)>& fingerprint) const;
};

}  // namespace whorl::rl
