// Expands `Selection::paths` into a sorted list of files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io::detail {

/// Returns the number that starts at `first`, or an empty view. "0.25" and "2.5e-01" are one number each, but "1.2.3"
/// is three. A minus is a sign only after _ or =.
std::string_view number_at(std::string_view name, std::size_t first);

/// Returns the length of a name without the numbers and separators at its end.
std::size_t end_before_numbers(std::string_view name);

/// Runs of digits compare as numbers, so that "t2" comes before "t10".
bool natural_less(std::string_view a, std::string_view b);

/// Returns whether a path is a pattern, and not the name of something that exists.
bool is_glob(const std::string& path);

/// What becomes of a named folder that holds no data file.
enum class Empty : bool { refused, allowed };

/// Which files of a folder or a glob are data. Nothing tells a raw binary file from any other.
enum class Kinds : bool { known_formats, any };

/// A Zarr store counts as one file.
/// Returns the named files and the data files in the named folders and globs, without duplicates and sorted by
/// `natural_less`. Hidden files within a folder are skipped. Throws an InputError if a path gives no file.
std::vector<std::string> find_files(const std::vector<std::string>& paths, Empty empty = Empty::refused,
                                    Kinds kinds = Kinds::known_formats);

}  // namespace whorl::io::detail
