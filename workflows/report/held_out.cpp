#include <fmt/format.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/hash.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/support/text.h>

#include <whorl/io/support/atomic_file.h>
#include <numeric>
#include <set>

namespace whorl::workflows {
namespace {

std::string some_files(const io::Dataset& data) {
  const Words files = files_of(data);
  return files.size() == 1 ? files[0]
                           : fmt::format("{} and {} more", files[0], count_of(std::ssize(files) - 1, "file"));
}

bool shares_a_file(const io::Dataset& data, const Words& paths) {
  std::set<std::filesystem::path> known;
  for (const std::string& path : paths) {
    try {
      for (const std::string& file : io::detail::find_files({path}))
        known.insert(std::filesystem::weakly_canonical(file));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a file that is gone cannot be among this data
    }
  }
  return std::ranges::any_of(
      files_of(data), [&](const std::string& file) { return known.contains(std::filesystem::weakly_canonical(file)); });
}

std::string caveat_on_init(const TrainOptions& settings) {
  return settings.model.init.empty()
             ? ""
             : fmt::format(" What the weights of {} were trained on is not known.", "init"_option);
}

std::string caveat_on_stream(const TrainOptions& settings) {
  return settings.online.enabled ? " Of the samples that were streamed, only those last in the reservoir are known."
                                 : "";
}

}  // namespace

Words sample_hashes(const io::Dataset& data) {
  const Index count = std::min<Index>(data.size(), volume(data.extent(0)) > Index{1} << 20 ? 32 : 512);
  Words marks;
  for (Index i = 0; i < count; ++i) {
    const Index sample = io::stratified_sample(data.size(), i, count);
    const Extent size = data.extent(sample);
    const io::Box row{{size[0] / 2, size[1] / 2, 0}, {1, 1, size[2]}};
    std::vector<float> values(size[2] * data.channels().size());
    data.read(sample, row, {}, values.data(), io::Order::channels_first);
    // Rows that are constant in each channel could belong to any sample.
    const auto differs = [](float a, float b) { return std::abs(a - b) > 0; };
    if (std::transform_reduce(values.begin() + 1, values.end(), values.begin(), Index{0}, std::plus(), differs) <
        std::ssize(data.channels()))
      continue;
    io::Hash hash;
    hash.add(values);
    marks.push_back(fmt::format("{:016x}", hash.value()));
  }
  return marks;
}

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
            .origin = fmt::format("This data was held out from training: it is {} from early in the stream.{}",
                                  count_of(data.validation->size(), "sample"), caveat_on_init(settings))};
  }
  const Range samples = data.validation->range();
  std::string origin =
      fmt::format("This data was held out from training: it is samples {}:{} of the run's data, in {}.", samples.first,
                  samples.end(), some_files(*data.validation));
  if (const std::string& axes = settings.data.axes; axes.find('n', axes.find_first_of("xyz")) != std::string::npos &&
                                                    samples.count * 2 < data.validation->blocks().back().samples.count)
    origin += " Those are the last planes of a box, which may be unlike the others.";
  return {.data = *data.validation, .is_held_out = true, .origin = origin + caveat_on_init(settings)};
}

ReportSubject Report::other_subject(const io::Dataset& data) const {
  const std::string trained_on = io::read_text(folder.marks());
  const auto is_known = [&](const std::string& mark) { return trained_on.find(mark) != std::string::npos; };
  if (shares_a_file(data, settings.data.paths) || std::ranges::any_of(sample_hashes(data), is_known))
    return {.data = data,
            .origin = fmt::format("This data may not be held out: training read {}, or the same samples elsewhere.",
                                  some_files(data))};
  return {.data = data,
          .is_held_out = true,
          .origin = fmt::format("This data was held out from training, which did not read {}.{}", some_files(data),
                                caveat_on_stream(settings) + caveat_on_init(settings))};
}

}  // namespace whorl::workflows
