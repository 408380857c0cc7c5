#include <fmt/core.h>
#include <whorl/apps/whorl/progress.h>
#include <whorl/nn/train/fit.h>
#include <whorl/workflows/support/progress_line.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace whorl::app {
namespace {

/// The process has one standard error, and so at most one line on it.
std::weak_ptr<workflows::ProgressLine> current_line;

/// The time left goes by the pace since `first`, because an earlier invocation may have run on another machine.
std::string training_status(const nn::Progress& progress, const nn::Progress& first) {
  const nn::Progress since = progress.fraction > first.fraction ? first : nn::Progress{};
  const double pace = (progress.seconds - since.seconds) / (progress.fraction - since.fraction);
  return fmt::format("{:3.0f}%  step {}  loss {:.4g}{}  {:.{}f} samples/s  {} left",
                     std::min(100., std::floor(100 * progress.fraction)), progress.step, progress.loss,
                     progress.validation_loss ? fmt::format("  validation {:.4g}", *progress.validation_loss) : "",
                     progress.samples_per_second, progress.samples_per_second < 100 ? 2 : 0,
                     workflows::format_duration(pace * std::max(0., 1 - progress.fraction)));
}

}  // namespace

workflows::Callbacks progress_callbacks() {
  const auto line = std::make_shared<workflows::ProgressLine>();
  current_line = line;
  return {.on_message = [line](const std::string& text) { line->say(text); },
          .on_progress =
              [line, first = std::optional<nn::Progress>()](const nn::Progress& progress) mutable {
                if (!first) first = progress;
                line->note_status(training_status(progress, *first), /*is_last=*/progress.fraction >= 1);
              },
          .on_work = [line](const WorkDone& work) { line->note(work); }};
}

void without_progress_line(const std::function<void()>& print) {
  if (const auto line = current_line.lock()) {
    line->make_way_for(print);
  } else {
    print();
  }
}

}  // namespace whorl::app
