#include <glob.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <tuple>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::size_t end_of_digits(std::string_view text, std::size_t first) {
  return std::min(text.find_first_not_of("0123456789", first), text.size());
}

/// In the order of the numbers, however many digits they have.
auto key_of(std::string_view number) {
  std::string_view whole = number.substr(0, number.find('.'));
  std::string_view fraction = number.substr(whole.size());
  whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
  fraction = fraction.substr(0, fraction.find_last_not_of(".0") + 1);
  return std::tuple(whole.size(), whole, fraction);
}

/// A folder's contents stay together, because the separator sorts first.
int rank_of(char letter) { return letter == '/' ? -1 : static_cast<unsigned char>(letter); }

std::vector<std::string> expand_glob(const std::string& pattern) {
  glob_t matches{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, &globfree);
  require(glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches) == 0, "No file matches {}. Check the pattern.",
          pattern);
  return {matches.gl_pathv, matches.gl_pathv + matches.gl_pathc};
}

/// The extension counts too, so that a file that is cut short or of an older format is reported, not passed over.
bool looks_like_data(const fs::directory_entry& entry) {
  constexpr std::array extensions{".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".mat", ".npy"};
  if (std::ranges::count(extensions, entry.path().extension().string()) > 0) return true;
  if (!entry.is_regular_file()) return false;
  const InputFile file(entry.path());
  return is_npy(file) || is_hdf5(file);
}

/// Adds the data files at or below an entry.
void collect(const fs::directory_entry& entry, std::vector<std::string>& files) {
  if (entry.is_directory()) {
    for (const fs::directory_entry& inner : fs::directory_iterator(entry)) {
      if (!inner.path().filename().string().starts_with('.')) collect(inner, files);
    }
  } else if (looks_like_data(entry)) {
    files.push_back(entry.path());
    require(std::ssize(files) <= limits::files, "There are more than {} files, which is the limit. Narrow {}.",
            limits::files, "data"_option);
  }
}

/// Without the links, such as `latest`, that lead to a file which is there under its own name too.
void drop_second_names(std::vector<std::string>& files) {
  std::map<fs::path, fs::path> real_folders;
  std::map<fs::path, std::string> own_names;
  std::vector<fs::path> targets;
  for (const std::string& file : files) {
    const fs::path path = fs::absolute(file).lexically_normal();
    std::error_code unreadable;  // opening it says why
    fs::path& folder = real_folders[path.parent_path()];
    if (folder.empty()) folder = fs::weakly_canonical(path.parent_path(), unreadable);
    const bool is_link = fs::is_symlink(path, unreadable);
    targets.push_back(is_link ? fs::weakly_canonical(path, unreadable) : folder / path.filename());
    if (!is_link && (path == targets.back() || !own_names.contains(targets.back()))) own_names[targets.back()] = file;
  }
  auto target = targets.begin();
  std::vector<std::string> kept;
  for (std::string& file : files) {
    const auto own = own_names.find(*target++);
    if (own == own_names.end() || own->second == file) kept.push_back(std::move(file));
  }
  files = std::move(kept);
}

std::vector<std::string> files_of(const std::string& path, Empty empty) {
  std::vector<std::string> files;
  if (fs::is_directory(path)) {
    collect(fs::directory_entry(path), files);
    require(!files.empty() || empty == Empty::allowed, "The folder {} holds no HDF5 file or .npy file.", path);
  } else if (is_glob(path)) {
    for (const std::string& match : expand_glob(path)) collect(fs::directory_entry(match), files);
    require(!files.empty(), "Nothing that matches {} is an HDF5 or .npy file.", path);
  } else {
    files.push_back(path);
  }
  return files;
}

}  // namespace

std::string_view number_at(std::string_view name, std::size_t first) {
  const auto has_point_at = [&](std::size_t at) {
    return at > 0 && at + 1 < name.size() && name[at] == '.' && is_digit(name[at - 1]) && is_digit(name[at + 1]);
  };
  const std::size_t end = end_of_digits(name, first);
  const bool follows_a_point = first > 0 && has_point_at(first - 1);
  const bool is_decimal =
      end > first && !follows_a_point && has_point_at(end) && !has_point_at(end_of_digits(name, end + 1));
  return name.substr(first, (is_decimal ? end_of_digits(name, end + 1) : end) - first);
}

bool natural_less(std::string_view a, std::string_view b) {
  std::size_t in_a = 0;
  std::size_t in_b = 0;
  while (in_a < a.size() && in_b < b.size()) {
    const std::string_view first = number_at(a, in_a);
    const std::string_view second = number_at(b, in_b);
    if (!first.empty() && !second.empty()) {
      if (key_of(first) != key_of(second)) return key_of(first) < key_of(second);
    } else if (a[in_a] != b[in_b]) {
      return rank_of(a[in_a]) < rank_of(b[in_b]);
    }
    in_a += std::max<std::size_t>(first.size(), 1);
    in_b += std::max<std::size_t>(second.size(), 1);
  }
  return in_a == a.size() && (in_b < b.size() || a < b);
}

bool is_glob(const std::string& path) { return path.find_first_of("*?[") != std::string::npos && !fs::exists(path); }

std::vector<std::string> find_files(const std::vector<std::string>& paths, Empty empty) {
  require(!paths.empty(), "No data was named. Give {} with files, folders or globs.", "data"_option);
  std::vector<std::string> files;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    require(!path.empty(), "{} was given an empty path.", "data"_option);
    try {
      for (std::string& file : files_of(path, empty)) {
        if (seen.insert(fs::absolute(file).lexically_normal()).second) files.push_back(std::move(file));
      }
    } catch (const fs::filesystem_error& error) {
      fail<InputError>("Cannot read {}: {}.", error.path1().empty() ? path : error.path1().string(),
                       error.code().message());
    }
  }
  require(std::ssize(files) <= limits::files, "There are more than {} files, which is the limit. Narrow {}.",
          limits::files, "data"_option);
  std::ranges::sort(files, natural_less);
  drop_second_names(files);
  return files;
}

}  // namespace whorl::io::detail
