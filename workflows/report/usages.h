// The option tables of the workflows in this folder, for the command line and for `check`. Each refers to `options`.
#pragma once

#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/report/evaluate.h>
#include <whorl/workflows/report/report.h>
#include <whorl/workflows/support/figure_files.h>

namespace whorl::workflows {

Usage usage_of(EvaluateOptions& options);
Usage usage_of(ReportOptions& options);

/// Writes the figures into the folder that the options name, and says so.
void save_figures(const FigureFiles& figures, const ReportOptions& options, const Context& context);

}  // namespace whorl::workflows
