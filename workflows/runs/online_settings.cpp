#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/online/unpacking.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/train_settings.h>
#include <whorl/workflows/support/output_paths.h>

namespace whorl::workflows {

OptionGroup OnlineSettings::options() {
  OptionGroup group{
      "Online",
      {toggle("online", enabled,
              "Train on the tensors that solvers send to a store, instead of --data. --axes is then that of a tensor, "
              "czyx by default, and --fields names its channels"),
       text("keys", "GLOB", keys, "The keys that hold samples. Default: all"),
       number("reservoir", "MIB", reservoir, Limits<double>{1e-3, 1e7},
              "For the samples that batches are drawn from, on each rank. Default: 1024, or less if memory is short"),
       number("first-samples", "N", first_samples, Limits<Index>{1, 1'000'000'000},
              "Wait for so many. They give the normalisation and the validation data. Default: 20"),
       number("reuse", "TIMES", reuse, Limits<double>{1, 1e9},
              "Wait for the solvers rather than draw each sample more often than this, on average"),
       toggle("back-pressure", back_pressure, "Ask the solvers to wait rather than lose a sample unseen"),
       number("patience", "SECONDS", patience, Limits<double>{0, 1e9},
              "Stop waiting for samples when no solver has been connected for so long. Default: 120")}};
  std::ranges::move(store.options(), std::back_inserter(group.options));
  return group;
}

void resolve_online(TrainSettings& s) {
  if (!s.online.enabled) {
    for (const Option& flag : s.online.options().options) {
      const Option::Value value = flag.get();
      require(value == Option::Value() || value == Option::Value(false), "--{} is for --online.", flag.name);
    }
    require(!s.data.paths.empty(), "whorl train needs --data or --online.");
    return;
  }
  require(s.task_name == "autoencode" || s.task_name == "defilter",
          "--online draws single samples at random, so it takes --task autoencode or defilter, not {}.", s.task_name);
  require(!s.epochs, "A stream has no epochs. Give --steps or --time-budget.");
  const auto is_for_files = [](const char* flag, bool is_given) {
    require(!is_given, "{} is for files, not for --online.", flag);
  };
  is_for_files("--slice", !s.data.slice.empty());
  is_for_files("--files", !s.data.files.empty());
  is_for_files("--coords", !s.data.coordinates.empty());
  is_for_files("--validation-by", s.validation_by != "sample");
  is_for_files("--no-shuffle", s.no_shuffle);
  is_for_files("--keep-on-gpu", s.keep_on_gpu.has_value());

  if (s.data.axes.empty()) s.data.axes = "czyx";
  io::detail::check_axes(s.data.axes);
  if (s.crop.size() == 1) s.crop.assign(io::sample_axes(s.data.axes).size(), Index{s.crop[0]});  // as a run records it
  if (!s.steps && !s.time_budget) s.steps = 2000;
  const std::string letters = io::sample_axes(s.data.axes);
  for (const std::string& given : {s.periodic, s.symmetric}) {
    require(given.find_first_not_of(letters + ", ") == std::string::npos,
            "--periodic and --symmetric take the samples' space axes, {}, and not '{}'.", letters, given);
  }
}

void check_before_waiting(const TrainSettings& settings, bool starts_afresh) {
  for (const std::string& file : settings.val_data.empty() ? Words() : io::detail::find_files(settings.val_data))
    const io::detail::InputFile readable(file);
  if (starts_afresh && !settings.init.empty()) io::read_safetensors(settings.init);
  std::filesystem::path folder = std::filesystem::absolute(settings.out);
  std::error_code unknown;  // making it says why
  while (!std::filesystem::exists(folder.parent_path(), unknown) && !unknown) folder = folder.parent_path();
  const bool was_there = std::filesystem::exists(folder, unknown);
  make_out_folder(folder);
  if (!was_there) std::filesystem::remove(folder);
}

}  // namespace whorl::workflows
