// What a scaling study measures on one count of ranks, and the file that holds it.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/bench/synthetic_step.h>

#include <filesystem>

namespace whorl::workflows {

struct StepTiming {
  double seconds = 0;  ///< For one step, or 0 if it was not measured.
  // These are shares of the step, as means over the ranks. The rest is spent computing.
  double communication = 0;
  double input = 0;

  double compute() const { return 1 - communication - input; }
};

struct ScalePoint {
  std::string study;  ///< What was run, in words. Only points of the same study can be compared.
  int ranks = 0;
  int hosts = 0;
  StepTiming weak;    ///< With the workload's batch on each rank.
  StepTiming strong;  ///< With the workload's batch shared between all ranks.
  double gradient_bytes = 0;
  int small_sums = 0;  ///< How many all-reduces a step has besides those of the gradients.
  std::vector<double> sum_bytes;
  std::vector<double> sum_seconds;  ///< The time of a ring all-reduce of each of `sum_bytes`.

  void save(const std::filesystem::path& file) const;
  static ScalePoint load(const std::filesystem::path& file);
};

/// The step that a study times.
struct ScaleCase {
  Workload workload;
  nn::StepOptions options;
  Device device;
  nn::Precision precision;
  std::optional<io::Dataset> data;  ///< Without any, the fields are already on the device.

  ScalePoint measure(const dist::Group& group) const;
};

/// Returns a point in which each timing is the median over the rounds.
ScalePoint median_of(std::vector<ScalePoint> rounds);

}  // namespace whorl::workflows
