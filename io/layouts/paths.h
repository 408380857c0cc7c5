// Expands `Selection::paths` into a sorted list of files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io::detail {

/// Returns the number that starts at `first`, or an empty view. "0.25" is one number, but "1.2.3" is three.
std::string_view number_at(std::string_view name, std::size_t first);

/// Runs of digits compare as numbers, so that "t2" comes before "t10".
bool natural_less(std::string_view a, std::string_view b);

/// Returns whether a path is a pattern, and not the name of something that exists.
bool is_glob(const std::string& path);

/// What becomes of a named folder that holds no data file.
enum class Empty : bool { refused, allowed };

/// Returns the named files and the data files in the named folders and globs, without duplicates and sorted by
/// `natural_less`. Hidden files within a folder are skipped. Throws an InputError if a path gives no file.
std::vector<std::string> find_files(const std::vector<std::string>& paths, Empty empty = Empty::refused);

}  // namespace whorl::io::detail
