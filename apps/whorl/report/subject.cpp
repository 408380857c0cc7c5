#include <fmt/format.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/report/report.h>
#include <whorl/core/error.h>
#include <whorl/io/paths.h>

#include <set>

namespace whorl::app {
namespace {

std::string some_files(const io::Dataset& data) {
  const Words files = files_of(data);
  return files.size() == 1 ? files[0]
                           : fmt::format("{} and {} more", files[0], count_of(std::ssize(files) - 1, "file"));
}

}  // namespace

Subject own_subject(const TrainSettings& settings, const Split& data) {
  if (!data.validation) {
    return {.data = data.training,
            .origin = fmt::format(
                "Nothing was held out: this is the training data, {}, so the errors may flatter both methods. "
                "whorl report --data measures other data.",
                some_files(data.training))};
  }
  const Range samples = data.validation->range();
  const std::string which = settings.val_data.empty()
                                ? fmt::format("samples {}:{} of the run's data", samples.first, samples.end())
                                : "--val-data";
  Subject subject = other_subject(settings, *data.validation, "");
  if (settings.val_data.empty()) subject.is_held_out = true;
  if (subject.is_held_out)
    subject.origin =
        fmt::format("This data was held out from training: it is {}, in {}.", which, some_files(*data.validation));
  return subject;
}

Subject other_subject(const TrainSettings& settings, const io::Dataset& data, const std::string& training_fingerprint) {
  Words trained_on;
  for (const std::string& path : settings.data.paths) {
    try {
      std::ranges::copy(io::detail::find_files({path}), std::back_inserter(trained_on));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is gone, so it is not among this data
    }
  }
  std::set<std::filesystem::path> known;
  for (const std::string& file : trained_on) known.insert(std::filesystem::weakly_canonical(file));
  bool was_seen = std::ranges::any_of(
      files_of(data), [&](const std::string& file) { return known.contains(std::filesystem::weakly_canonical(file)); });
  if (!was_seen && !training_fingerprint.empty() && settings.validation_by == "sample") {
    const Index kept = settings.training_samples(data);
    was_seen = kept > 0 && data.subset({.count = kept}).fingerprint() == training_fingerprint;
  }
  return {.data = data,
          .is_held_out = !was_seen,
          .origin = fmt::format(
              fmt::runtime(was_seen ? "This data may not be held out: training read {}, or the same data elsewhere."
                                    : "This data was held out from training, which did not read {}."),
              some_files(data))};
}

}  // namespace whorl::app
