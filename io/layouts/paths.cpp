#include <glob.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/formats/zarr.h>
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

/// A number of any length, as its sign, the place of its first digit, and its digits without zeros at either end.
struct Decimal {
  explicit Decimal(std::string_view number) : is_negative(number.starts_with('-')) {
    number.remove_prefix(is_negative ? 1 : 0);
    const std::string_view mantissa = number.substr(0, number.find_first_of("eE"));
    if (mantissa.size() < number.size()) place = std::stol(std::string(number.substr(mantissa.size() + 1)));
    std::ranges::copy_if(mantissa, std::back_inserter(digits), is_digit);
    const std::size_t zeros = std::min(digits.find_first_not_of('0'), digits.size());
    place += static_cast<Index>(end_of_digits(mantissa, 0)) - static_cast<Index>(zeros);
    digits.erase(0, zeros);
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.empty()) std::tie(is_negative, place) = std::pair(false, std::numeric_limits<Index>::min());
  }

  std::strong_ordering compare(const Decimal& other) const {
    if (is_negative != other.is_negative)
      return is_negative ? std::strong_ordering::less : std::strong_ordering::greater;
    const std::strong_ordering by_size = std::tie(place, digits) <=> std::tie(other.place, other.digits);
    return is_negative ? 0 <=> by_size : by_size;
  }

  bool is_negative;
  Index place = 0;
  std::string digits;
};

/// Returns the end of an exponent such as "e-02" that starts at `at`, or `at` if there is none.
std::size_t end_of_exponent(std::string_view name, std::size_t at) {
  if (at + 1 >= name.size() || (name[at] != 'e' && name[at] != 'E')) return at;
  const std::size_t first = at + (name[at + 1] == '+' || name[at + 1] == '-' ? 2 : 1);
  const std::size_t end = end_of_digits(name, first);
  const bool is_in_a_word = end < name.size() && std::isalpha(static_cast<unsigned char>(name[end])) != 0;
  return end > first && end <= first + 3 && (first > at + 1 || !is_in_a_word) ? end : at;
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
  return entry.is_regular_file() && format_of(entry.path()) != nullptr;
}

/// Returns a path of a folder that ends in the folder's own name.
fs::path store_name(const fs::path& folder) {
  const fs::path plain = (folder / "").lexically_normal().parent_path();
  return plain.filename().string().starts_with('.') || plain.empty() ? fs::canonical(folder) : plain;
}

/// Adds the data files at or below an entry.
void collect(const fs::directory_entry& entry, Kinds kinds, std::vector<std::string>& files) {
  const bool is_store = entry.is_directory() && is_zarr(entry.path());
  if (entry.is_directory() && !is_store) {
    for (const fs::directory_entry& inner : fs::directory_iterator(entry)) {
      if (!inner.path().filename().string().starts_with('.')) collect(inner, kinds, files);
    }
  } else if (is_store || (kinds == Kinds::any && entry.is_regular_file()) || looks_like_data(entry)) {
    files.push_back(is_store ? store_name(entry.path()) : entry.path());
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

std::vector<std::string> files_of(const std::string& path, Empty empty, Kinds kinds) {
  std::vector<std::string> files;
  if (fs::is_directory(path)) {
    collect(fs::directory_entry(path), kinds, files);
    require(!files.empty() || empty == Empty::allowed,
            "The folder {} holds no HDF5, NetCDF, Zarr or .npy data. For raw binary files, give {}.", path,
            "raw-shape"_option);
  } else if (is_glob(path)) {
    for (const std::string& match : expand_glob(path)) collect(fs::directory_entry(match), kinds, files);
    require(!files.empty(),
            "Nothing that matches {} is HDF5, NetCDF, Zarr or .npy data. For raw binary files, give {}.", path,
            "raw-shape"_option);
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
  const bool has_sign = first > 0 && name[first] == '-' && (name[first - 1] == '_' || name[first - 1] == '=');
  const std::size_t start = first + (has_sign ? 1 : 0);
  if (start >= name.size() || !is_digit(name[start])) return {};
  std::size_t end = end_of_digits(name, start);
  const bool follows_a_point = start > 0 && has_point_at(start - 1);
  if (!follows_a_point && has_point_at(end) && !has_point_at(end_of_digits(name, end + 1)))
    end = end_of_digits(name, end + 1);
  return name.substr(first, end_of_exponent(name, end) - first);
}

std::size_t end_before_numbers(std::string_view name) {
  std::size_t end = 0;
  for (std::size_t at = 0; at < name.size(); at += std::max<std::size_t>(number_at(name, at).size(), 1)) {
    if (number_at(name, at).empty() && std::string_view("._-= ").find(name[at]) == std::string_view::npos) end = at + 1;
  }
  return end;
}

bool natural_less(std::string_view a, std::string_view b) {
  std::size_t in_a = 0;
  std::size_t in_b = 0;
  while (in_a < a.size() && in_b < b.size()) {
    const std::string_view first = number_at(a, in_a);
    const std::string_view second = number_at(b, in_b);
    if (!first.empty() && !second.empty()) {
      const auto order = first == second ? std::strong_ordering::equal : Decimal(first).compare(Decimal(second));
      if (std::is_neq(order)) return std::is_lt(order);
    } else if (a[in_a] != b[in_b] || first.size() != second.size()) {
      return rank_of(first.empty() ? a[in_a] : '0') < rank_of(second.empty() ? b[in_b] : '0');
    }
    in_a += std::max<std::size_t>(first.size(), 1);
    in_b += std::max<std::size_t>(second.size(), 1);
  }
  return in_a == a.size() && (in_b < b.size() || a < b);
}

bool is_glob(const std::string& path) { return path.find_first_of("*?[") != std::string::npos && !fs::exists(path); }

std::vector<std::string> find_files(const std::vector<std::string>& paths, Empty empty, Kinds kinds) {
  require(!paths.empty(), "No data was named. Give {} with files, folders or globs.", "data"_option);
  std::vector<std::string> files;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    require(!path.empty(), "{} was given an empty path.", "data"_option);
    try {
      for (std::string& file : files_of(path, empty, kinds)) {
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
