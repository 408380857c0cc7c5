// From `--data` to a list of files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io::detail {

/// The number that starts there, if any. "0.25" is one, but the parts of "1.2.3" are three.
std::string_view number_at(std::string_view name, std::size_t first);

/// Runs of digits compare as numbers, so that "t2" comes before "t10".
bool natural_less(std::string_view a, std::string_view b);

/// The files named, and the data files in the folders and globs: each once, in natural order, at least one.
std::vector<std::string> find_files(const std::vector<std::string>& paths);

}  // namespace whorl::io::detail
