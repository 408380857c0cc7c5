#include <fmt/format.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sample_marks.h>
#include <whorl/workflows/report/training_curves.h>
#include <whorl/workflows/runs/task.h>

namespace whorl::workflows {

void Report::learn_from(const std::function<Split()>& read_data) const {
  std::optional<Split> opened;
  const auto data = [&] { return opened ? *opened : opened.emplace(read_data()); };
  if (!std::filesystem::exists(folder.marks())) write_marks(folder.marks(), data().training);
  task_of(model).fit_baseline(*this, data);
}

ReportSummary Report::write_and_summarise(const ReportSubject& subject, const std::filesystem::path& file) const {
  const nn::Architecture& architecture = model.network->architecture();
  std::string left_out;
  for (const std::string& sentence : left_out_of(subject.data, model)) left_out += " " + sentence;
  const ReportBody body = task_of(model).report_on(
      *this, {.data = subject.data, .is_held_out = subject.is_held_out, .origin = subject.origin + left_out});
  const Index values_per_sample =
      volume(settings.crop_extent().value_or(subject.data.extent(0))) * architecture.channels;

  io::write_atomically(
      file, html::page(folder, body.html + training_sections(folder.metrics(), settings.batch.size.value_or(1),
                                                             values_per_sample, body.baseline_loss)));
  ReportSummary found = body.summary;
  // Validation data has chosen the model, so it is no independent test.
  const bool is_validation = subject.data.size() < subject.data.whole().size() ||
                             std::ranges::is_permutation(
                                 subject.data.selection().paths, settings.samples.val_data,
                                 [](const auto& a, const auto& b) {
                                   return std::filesystem::weakly_canonical(a) == std::filesystem::weakly_canonical(b);
                                 });
  const char* if_held_out = is_validation ? "validation data" : "held-out data";
  found.message =
      fmt::format("On {}: {}{} See {}.", subject.is_held_out ? if_held_out : "data that training may have seen",
                  body.summary.verdict, left_out, file.string());
  return found;
}

}  // namespace whorl::workflows
