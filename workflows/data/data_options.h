// The options that choose data, which are the same in every workflow. Each keeps a reference to its target.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

OptionGroup data_options(io::Selection& selection);
Option periodic_option(std::string& axes);
Option stats_samples_option(std::optional<Index>& samples);

}  // namespace whorl::workflows
