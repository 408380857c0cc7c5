// Writing to a folder: each input file gets one output file, which one rank writes.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

/// Returns whether `out` ends in a slash, is a folder already, or is a new name without an extension.
bool names_a_folder(const std::string& out);

/// Returns the option `out` of a workflow that writes either `data_set` into one file, or a folder of files.
Option out_option(std::string& out, const std::string& data_set);

/// The samples of one input file, with any fields from other files that are joined to them.
struct FilePart {
  io::Dataset data;
  std::filesystem::path name;  ///< Relative to the folder that holds all the inputs.
};

std::vector<FilePart> split_by_file(const io::Dataset& data);

/// Returns the data sets that would store these samples under their original names and axes.
std::vector<io::FieldPart> stored_layout(const io::Dataset& data);

/// Returns each file's path relative to the folder that holds them all. `paths` are what the user named.
std::vector<std::filesystem::path> relative_names(const Words& files, const Words& paths);

/// One output file, and how to make it.
struct FileJob {
  std::filesystem::path name;  ///< Relative to the output folder.
  Words inputs;
  /// Writes the whole file, adding the given attributes to its own. Returns a warning for the user, or "".
  std::function<std::string(const std::filesystem::path& file, io::FieldWriter::Attributes)> write;
};

struct OutFolder {
  struct Counts {
    Index written = 0;
    Index skipped = 0;
  };

  std::string path;
  bool overwrite = false;
  Words input_paths;
  std::string settings_key;  ///< Everything but the input files that decides what is written. Files store its hash.

  /// Shares the jobs between the ranks. Skips files that an earlier call finished from the same inputs and settings.
  Counts fill(const std::vector<FileJob>& jobs, const Context& context) const;
};

/// Returns the part of `OutFolder::settings_key` that says how the data is read.
std::string settings_key_of(const io::Selection& selection);

}  // namespace whorl::workflows
