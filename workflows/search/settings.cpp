#include <whorl/workflows/search/settings.h>

namespace whorl::workflows {

Usage SearchSettings::usage() {
  Usage usage = shared.usage();
  std::erase_if(usage.groups, [](const OptionGroup& group) { return group.title == "Online"; });  // trials must compare
  std::vector<Option>& records = usage.groups.back().options;
  std::erase_if(records, [](const Option& flag) {
    return std::ranges::count(std::array{"out", "pause-at", "profile", "no-report", "overwrite"}, flag.name) > 0;
  });
  usage.groups.insert(
      usage.groups.begin(),
      {"Search",
       {path("out", "FOLDER", shared.out, "A search that is there is continued"),
        number("trials", "N", trials, Limits<Index>{1, 10'000}, "Settings to draw from the case file's [space]"),
        number("rungs", "N", rungs, Limits<Index>{1, 10},
               "Lengths at which trials are compared; 1 for plain random search"),
        number("reduction", "R", reduction, Limits<Index>{2, 100},
               "One in R goes on from a rung, for R times the steps"),
        toggle("json", json, "Print one JSON object"),
        toggle("overwrite", shared.overwrite, "Replace the search in --out")}});
  usage.case_path = &case_path;
  usage.example = "mpirun -n 8 whorl tune case.toml --steps 2700 --trials 81 --rungs 4 --out search";
  return usage;
}

}  // namespace whorl::workflows
