#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/online/unpacking.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/train/online_checks.h>

#include <filesystem>

namespace whorl::workflows {

void resolve_online(TrainOptions& options) {
  if (!options.online.enabled) {
    const OptionGroup online = online_options(options.online);
    for (const Option& option : online.options)
      require(!is_given(option.get()), "{} is for {}.", OptionName{option.name}, "online"_option);
    return;
  }
  Words suitable;
  for (const Task* task : all_tasks()) {
    if (task->traits.uses_single_samples) suitable.push_back(task->traits.name);
  }
  require(task_named(options.task.name).traits.uses_single_samples,
          "{} draws single samples at random, so it takes {} {}, not {}.", "online"_option, "task"_option,
          fmt::join(suitable, " or "), options.task.name);
  require(!options.length.epochs, "A stream has no epochs. Give {} or {}.", "steps"_option, "time-budget"_option);
  const auto is_for_files = [](OptionName option, bool is_set) {
    require(!is_set, "{} is for files, not for {}.", option, "online"_option);
  };
  is_for_files("parameters"_option, !options.task.parameters.empty());
  is_for_files("inputs"_option, !options.task.inputs.empty());
  is_for_files("slice"_option, !options.data.slice.empty());
  is_for_files("files"_option, !options.data.files.empty());
  is_for_files("coords"_option, !options.data.coordinates.empty());
  is_for_files("validation-by"_option, options.samples.validation_by != "sample");
  is_for_files("crops-per-sample"_option, options.batch.crops_per_sample.has_value());
  is_for_files("no-shuffle"_option, options.batch.no_shuffle);
  is_for_files("keep-on-gpu"_option, options.samples.keep_on_gpu.has_value());

  if (options.data.axes.empty()) options.data.axes = "czyx";
  io::detail::check_axes(options.data.axes);
  if (options.batch.crop.size() == 1)
    options.batch.crop.assign(io::sample_axes(options.data.axes).size(),
                              Index{options.batch.crop[0]});  // as a run records it
  if (!options.length.steps && !options.length.time_budget) options.length.steps = 2000;
  const std::string letters = io::sample_axes(options.data.axes);
  for (const std::string& given : {options.samples.periodic, options.samples.symmetric}) {
    require(given.find_first_not_of(letters + ", ") == std::string::npos,
            "{} and {} take the samples' space axes, {}, and not '{}'.", "periodic"_option, "symmetric"_option, letters,
            given);
  }
}

void check_before_waiting(const TrainOptions& options, bool starts_afresh) {
  io::Selection validation = options.data;
  validation.paths = options.samples.val_data;
  for (const std::string& file : validation.paths.empty() ? Words() : io::detail::files_named_by(validation)) {
    if (!std::filesystem::is_directory(file)) const io::detail::InputFile readable(file);
  }
  if (starts_afresh && !options.model.init.empty()) io::read_safetensors(options.model.init);
  std::filesystem::path folder = std::filesystem::absolute(options.records.out);
  std::error_code unknown;  // making the folder reports the cause
  while (!std::filesystem::exists(folder.parent_path(), unknown) && !unknown) folder = folder.parent_path();
  const bool was_there = std::filesystem::exists(folder, unknown);
  make_out_folder(folder);
  if (!was_there) std::filesystem::remove(folder);
}

}  // namespace whorl::workflows
