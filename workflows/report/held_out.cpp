#include <fmt/format.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sample_marks.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/support/text.h>

#include <set>

namespace whorl::workflows {
namespace {

std::string some_files(const io::Dataset& data) {
  const Words files = files_of(data);
  return files.size() == 1 ? files[0]
                           : fmt::format("{} and {} more", files[0], count_of(std::ssize(files) - 1, "file"));
}

std::set<std::filesystem::path> files_under(const Words& paths) {
  std::set<std::filesystem::path> known;
  for (const std::string& path : paths) {
    try {
      for (const std::string& file : io::detail::find_files({path}, io::detail::Empty::refused, io::detail::Kinds::any))
        known.insert(std::filesystem::weakly_canonical(file));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a file that is gone cannot be among this data
    }
  }
  return known;
}

bool shares_a_file(const io::Dataset& data, const Words& paths, const Words& apart_from = {}) {
  std::set<std::filesystem::path> known = files_under(paths);
  for (const std::filesystem::path& file : files_under(apart_from)) known.erase(file);
  return std::ranges::any_of(
      files_of(data), [&](const std::string& file) { return known.contains(std::filesystem::weakly_canonical(file)); });
}

std::string caveat_on_init(const TrainOptions& settings) {
  if (!settings.task.latent_of.empty())
    return " That holds for the dynamics. The autoencoder may have been trained on it.";
  return settings.model.init.empty()
             ? ""
             : fmt::format(" What the weights of {} were trained on is not known.", "init"_option);
}

std::string caveat_on_stream(const TrainOptions& settings) {
  return settings.online.enabled ? " Of the samples that were streamed, only those last in the reservoir are known."
                                 : "";
}

constexpr const char* caveat_on_validation =
    " As the validation data, it chose the model and the baseline, so its errors may flatter both a little.";

}  // namespace

ReportSubject Report::own_subject(const Split& data) const {
  if (!data.validation) {
    return {.data = data.training,
            .origin = fmt::format(
                "Nothing was held out: this is the training data, {}, so the errors may flatter both methods. "
                "A report with {} measures other data.",
                some_files(data.training), "data"_option)};
  }
  if (!settings.samples.val_data.empty()) return other_subject(*data.validation);
  if (settings.online.enabled) {
    return {.data = *data.validation,
            .is_held_out = true,
            .origin = fmt::format("This data was held out from training: it is {} from early in the stream.{}{}",
                                  count_of(data.validation->size(), "sample"), caveat_on_validation,
                                  caveat_on_init(settings))};
  }
  if (data.validation->unordered() != nullptr) {
    return {.data = *data.validation,
            .is_held_out = true,
            .origin = fmt::format("This data was held out from training: it is all samples with {}, in {}.{}{}",
                                  describe_values(settings.task.parameters, *data.validation),
                                  some_files(*data.validation), caveat_on_validation, caveat_on_init(settings))};
  }
  const Range samples = data.validation->range();
  std::string origin =
      fmt::format("This data was held out from training: it is samples {}:{} of the run's data, in {}.", samples.first,
                  samples.end(), some_files(*data.validation));
  if (const std::string& axes = settings.data.axes; axes.find('n', axes.find_first_of("xyz")) != std::string::npos &&
                                                    samples.count * 2 < data.validation->blocks().back().samples.count)
    origin += " Those are the last planes of a box, which may be unlike the others.";
  return {.data = *data.validation,
          .is_held_out = true,
          .origin = origin + caveat_on_validation + caveat_on_init(settings)};
}

ReportSubject Report::other_subject(const io::Dataset& data) const {
  // Training leaves out the validation files, even if its own paths name them.
  if (shares_a_file(data, settings.data.paths,
                    settings.data.joining == io::Joining::series ? settings.samples.val_data : Words()) ||
      has_marked_sample(folder.marks(), data))
    return {.data = data,
            .origin = fmt::format("This data may not be held out: training read {}, or the same samples elsewhere.",
                                  some_files(data))};
  return {.data = data,
          .is_held_out = true,
          .origin = fmt::format("This data was held out from training, which did not read {}.{}{}", some_files(data),
                                shares_a_file(data, settings.samples.val_data) ? caveat_on_validation : "",
                                caveat_on_stream(settings) + caveat_on_init(settings))};
}

}  // namespace whorl::workflows
