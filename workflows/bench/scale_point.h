// What a scaling study measures on one count of ranks, and the file that holds it.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/bench/synthetic_step.h>

#include <filesystem>

namespace whorl::workflows {

struct StepTiming {
  double seconds = 0;  ///< 0 if it was not measured.
  // Shares of that, as means over the ranks. The rest is computing.
  double communication = 0;
  double input = 0;

  double compute() const { return 1 - communication - input; }
};

struct ScalePoint {
  std::string study;  ///< What was run, in words. Only points with the same can be compared.
  int ranks = 0;
  int hosts = 0;
  StepTiming weak;    ///< With the workload's batch on each rank.
  StepTiming strong;  ///< With that batch over all ranks.
  double gradient_bytes = 0;
  int small_sums = 0;  ///< In a step, beside the gradients.
  std::vector<double> sum_bytes;
  std::vector<double> sum_seconds;  ///< By the ring.

  void save(const std::filesystem::path& file) const;
  static ScalePoint load(const std::filesystem::path& file);
};

struct ScaleCase {
  Workload workload;
  nn::StepOptions options;
  Device device;
  nn::Precision precision;
  std::optional<io::Dataset> data;  ///< Without any, the fields are already on the device.

  ScalePoint measure(const dist::Group& group) const;
};

/// Each timing is that of the median round.
ScalePoint median_of(std::vector<ScalePoint> rounds);

}  // namespace whorl::workflows
