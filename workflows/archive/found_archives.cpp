#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/workflows/archive/found_archives.h>
#include <whorl/workflows/data/output_list.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;

/// Returns the folders whose lists may name a file in `folder`: that folder, those above it, and those below it.
std::vector<fs::path> folders_with_lists(const fs::path& folder) {
  std::vector<fs::path> folders{folder};
  while (folders.back().has_relative_path()) folders.push_back(folders.back().parent_path());
  std::error_code unreadable;  // the search for archives says why
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, unreadable);
       entry != fs::recursive_directory_iterator(); entry.increment(unreadable)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) entry.disable_recursion_pending();
    if (name == OutputList::file_name && entry.depth() > 0) folders.push_back(entry->path().parent_path());
  }
  return folders;
}

}  // namespace

FoundArchives::FoundArchives(std::string input) : input_(std::move(input)) {
  Words paths{input_};
  const fs::path top = plain_path(input_);
  for (const fs::path& folder : fs::is_directory(input_) ? folders_with_lists(top) : std::vector<fs::path>()) {
    try {
      for (const auto& [name, source] : OutputList::read(folder).sources) {
        const fs::path file = plain_path(folder / name);
        std::error_code absent;
        if (lies_in(file, top))
          (fs::exists(file, absent) ? paths : missing_).push_back(input_ / file.lexically_relative(top));
      }
    } catch (const InputError& fault) {
      list_faults_.emplace_back(fault.what());
    }
  }
  std::ranges::sort(missing_, io::detail::natural_less);
  const bool has_listed_files = paths.size() > 1 || !missing_.empty();
  files_ = io::detail::find_files(paths, has_listed_files ? io::detail::Empty::allowed : io::detail::Empty::refused);
  if (files_.empty()) require_complete();
}

void FoundArchives::require_complete() const {
  if (!list_faults_.empty()) throw InputError(list_faults_.front());
  if (missing_.empty()) return;
  const Index shown = std::min<Index>(std::ssize(missing_), 20);
  fail<InputError>(
      "{} is incomplete. It lacks {} that encode listed: {}{}. Run that encode again to finish it. To decode only what "
      "is there, name the archives with a glob in quotes, as in '{}', which checks nothing.",
      input_, count_of(std::ssize(missing_), "archive"), fmt::join(missing_.begin(), missing_.begin() + shown, ", "),
      shown < std::ssize(missing_) ? fmt::format(" and {} more", std::ssize(missing_) - shown) : "",
      (fs::path(input_) / "*").string());
}

}  // namespace whorl::workflows
