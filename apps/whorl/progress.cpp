#include <whorl/apps/whorl/progress.h>
#include <whorl/workflows/support/progress_line.h>

#include <memory>

namespace whorl::app {
namespace {

/// The process has one standard error, and so at most one line on it.
std::weak_ptr<workflows::ProgressLine> current_line;

}  // namespace

workflows::Callbacks progress_callbacks() {
  const auto line = std::make_shared<workflows::ProgressLine>();
  current_line = line;
  return workflows::callbacks_for(line);
}

void without_progress_line(const std::function<void()>& print) {
  if (const auto line = current_line.lock()) {
    line->make_way_for(print);
  } else {
    print();
  }
}

}  // namespace whorl::app
