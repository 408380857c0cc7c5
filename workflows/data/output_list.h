// The list at the top of a folder of output. It says which files belong there and what each is made from, so that
// names stay the same when originals are removed, and so that a missing file is noticed.
#pragma once

#include <whorl/dist/ranks/group.h>

#include <filesystem>
#include <map>
#include <vector>

namespace whorl::workflows {

/// Returns the absolute path without "..", "." or a final slash. It does not follow links.
std::filesystem::path plain_path(const std::filesystem::path& path);

/// Returns whether `path` is `folder` or lies below it. Both must be plain.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

struct OutputList {
  static constexpr const char* file_name = "whorl-outputs.json";

  /// The input folders to which the outputs' names are relative, as plain paths, with the earliest first.
  std::vector<std::filesystem::path> roots;
  /// The plain path of each output's source, by the output's name. Each lies in one of the roots.
  std::map<std::filesystem::path, std::filesystem::path> sources;

  /// The root rank reads the list for all. A folder without one gives an empty list, and a damaged one an InputError.
  /// If the folder has moved together with its inputs, the paths are the new ones.
  static OutputList read(const std::filesystem::path& folder, const dist::Group& group = {});

  /// Adds this list to the folder's own. Several jobs may do so at once.
  void add_to(const std::filesystem::path& folder) const;

  bool operator==(const OutputList&) const = default;
};

}  // namespace whorl::workflows
