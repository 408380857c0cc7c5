#include <whorl/core/check.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/search/tune_usage.h>

namespace whorl::workflows {

Usage tune_usage(TuneOptions& options) {
  TrainOptions::Records& records = options.shared.records;
  Usage usage = train_usage(options.shared);
  // Trials on a stream would see different samples, and could not be compared.
  std::erase_if(usage.groups, [](const OptionGroup& group) { return group.title == "Online"; });
  // The search chooses each trial's folder and pauses.
  std::erase_if(usage.groups.back().options, [](const Option& option) {
    return option.name == "out" ||
           (option.on_continue == Option::OnContinue::not_recorded && option.name != "max-time");
  });
  usage.groups.insert(
      usage.groups.begin(),
      {"Search",
       {path("out", "FOLDER", records.out, "A search that is there is continued"),
        number("trials", "N", options.trials, Limits<Index>{1, 10'000},
               "Settings to draw from the case file's [space]"),
        number("rungs", "N", options.rungs, Limits<Index>{1, 10},
               "Lengths at which trials are compared; 1 for plain random search"),
        number("reduction", "R", options.reduction, Limits<Index>{2, 100},
               "One in R goes on from a rung, for R times the steps"),
        toggle("overwrite", records.overwrite, fmt::format("Replace the search in {}", "out"_option))}});
  usage.case_path = &options.space_file;
  return usage;
}

}  // namespace whorl::workflows
