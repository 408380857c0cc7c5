// Writing a web page on how well a run keeps the physics, beside a baseline.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <optional>
#include <string>

namespace whorl::workflows {

struct ReportOptions {
  std::string run;         ///< The folder of a run.
  io::Selection data;      ///< Without any paths, the report is on the run's validation data.
  std::string periodic;    ///< The space axes along which the flow repeats, as in "xz". Default: the run's.
  std::string out;         ///< The HTML file. Default: report.html in the run's folder, which is always replaced.
  bool overwrite = false;  ///< Replaces `out` if it exists.
  Machine machine;
  /// For a next-step model: the time that one step takes, in the data's units. Default: that of training.
  std::optional<double> time_step;
  std::string figures;  ///< If set, this folder gets each figure as SVG, and its numbers as CSV.
};

struct ReportResult {
  std::string file;           ///< The page that was written.
  bool is_held_out = false;   ///< Whether training is known not to have seen the report's data.
  double vrmse = 0;           ///< The model's.
  double baseline_vrmse = 0;  ///< POD's for an autoencoder, and the best baseline's for a surrogate.
  std::string verdict;        ///< A sentence on whether the model beats the baseline.
};

/// Writes the page as one file that needs no others. The root does the work, and all ranks get the result.
/// Refuses a run of `whorl rl`.
ReportResult report(const Context& context, const ReportOptions& options);

}  // namespace whorl::workflows
