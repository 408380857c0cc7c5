#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/nn/train/kernel_choices.h>

#include <cstdlib>
#include <ranges>
#include <sstream>

namespace whorl::nn {
namespace {

namespace fs = std::filesystem;
using kernels::Tuner;

constexpr std::string_view heading = "whorl kernel choices, version 1";

std::string to_text(const Tuner::Choices& choices) {
  std::string text = fmt::format("{}\n", heading);
  for (const auto& [call, variant] : choices) text += fmt::format("{}\t{}\n", variant, call);
  return text;
}

/// Returns no choices for an unknown format, since choices affect only speed and rounding.
Tuner::Choices from_text(const std::string& text) {
  Tuner::Choices choices;
  std::istringstream lines(text);
  std::string line;
  if (!std::getline(lines, line) || line != heading) return choices;
  for (std::string variant; std::getline(lines, variant, '\t') && std::getline(lines, line);) choices[line] = variant;
  return choices;
}

/// Returns an empty path if the user has no home folder.
fs::path cache_file() {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (caches != nullptr && *caches != '\0') return fs::path(caches) / "whorl/kernels.txt";
  return home != nullptr ? fs::path(home) / ".cache/whorl/kernels.txt" : fs::path();
}

Tuner::Choices read_cache() {
  try {
    return from_text(io::read_text(cache_file()));
  } catch (const Error&) {
    return {};
  }
}

void add_to_cache(Tuner::Choices choices) {
  std::erase_if(choices, [](const auto& choice) { return choice.second.empty(); });  // a trial that did not fit
  choices.merge(read_cache());
  std::error_code ignored;
  fs::create_directories(cache_file().parent_path(), ignored);
  try {
    io::write_atomically(cache_file(), to_text(choices));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): on a read-only home, the next run tunes again
  }
}

}  // namespace

std::string kernel_choices() { return to_text(Tuner::instance().choices_in_use()); }

void pin_kernel_choices(const std::string& text) { Tuner::instance().learn(from_text(text), /*replace=*/true); }

void tune_together(const dist::Group& group, Device device, const std::function<void()>& work) {
  const auto dry_run_on_all = [&] {
    group.agree([&] {
      const DryRun dry_run;
      work();
    });
  };
  Tuner& tuner = Tuner::instance();
  if (group.max(tuner.is_enabled_for(device) ? 1 : 0) == 0) {
    dry_run_on_all();
    return;
  }
  tuner.learn(read_cache(), /*replace=*/false);
  const Index trials = tuner.trials();
  dry_run_on_all();

  const std::vector<std::string> all = group.all_gather(kernel_choices());
  for (const std::string& theirs : std::views::reverse(all)) pin_kernel_choices(theirs);
  if (group.max(tuner.trials() > trials ? 1 : 0) > 0) {
    if (group.is_root()) add_to_cache(tuner.choices_in_use());
    Pool::of(device).reset_peak();  // which the trials' copies raised
  }
  dry_run_on_all();  // other choices may need other memory
}

}  // namespace whorl::nn
