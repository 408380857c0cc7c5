// From `--data` to a list of files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io::detail {

/// Runs of digits compare as numbers, so that "t2" comes before "t10".
bool natural_less(std::string_view a, std::string_view b);

/// The files named, and the data files in the folders and globs: each once, in natural order, at least one.
std::vector<std::string> find_files(const std::vector<std::string>& paths);

}  // namespace whorl::io::detail
