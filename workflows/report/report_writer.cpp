#include <fmt/format.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/training_curves.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {

void Report::learn_from(const std::function<io::Dataset()>& training) const {
  std::optional<io::Dataset> opened;
  const auto data = [&] { return opened ? *opened : opened.emplace(training()); };
  if (!std::filesystem::exists(folder.marks()))
    io::write_atomically(folder.marks(), to_text(Json{{"format_version", 1}, {"marks", sample_hashes(data())}}));
  task_of(model).fit_baseline(*this, data);
}

ReportSummary Report::write_and_summarise(const ReportSubject& subject, const std::filesystem::path& file) const {
  const nn::Architecture& architecture = model.network->architecture();
  const ReportBody body = task_of(model).report_on(*this, subject);
  const Index values_per_sample =
      volume(settings.crop_extent().value_or(subject.data.extent(0))) * architecture.channels;

  io::write_atomically(
      file, html::page(folder, body.html + training_sections(folder.metrics(), settings.batch.size.value_or(1),
                                                             values_per_sample, body.baseline_loss)));
  ReportSummary found = body.summary;
  found.message = fmt::format("On {} data: {} See {}.", subject.is_held_out ? "held-out" : "training",
                              body.summary.verdict, file.string());
  return found;
}

}  // namespace whorl::workflows
