// Writing to a folder: each input file gets one output file, which one rank writes.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/data/output_list.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/context.h>

#include <set>

namespace whorl::workflows {

/// Returns whether `out` ends in a slash, is a folder already, or is a new name without an extension.
bool names_a_folder(const std::string& out);

/// Returns the option `out` of a workflow that writes either `data_set` into one file, or a folder of files.
Option out_option(std::string& out, const std::string& data_set);

/// The samples of one input file, with any fields from other files that are joined to them.
struct FilePart {
  io::Dataset data;
  std::filesystem::path name;  ///< Of the output, relative to the output folder.
};

/// The outputs that some data gives in a folder. No input file is in two parts.
struct FolderPlan {
  std::vector<FilePart> parts;
  OutputList earlier;  ///< The folder's list as the command found it.
  OutputList added;    ///< The parts' names and sources, and the one root that holds those.

  /// A file that the folder lists keeps its output's name. The other names are relative to a root that the folder lists
  /// if one holds all the files, and otherwise as in `relative_names`.
  static FolderPlan of(const io::Dataset& data, const std::string& folder, const dist::Group& group);
};

/// Returns each file's path relative to the folder that holds them all. `paths` are what the user named. No name is
/// relative to a folder below a named one, or below the part of a glob that has no wildcard.
std::vector<std::filesystem::path> relative_names(const Words& files, const Words& paths);

/// One output file, and how to make it.
struct FileJob {
  std::filesystem::path name;  ///< Relative to the output folder.
  Words inputs;
  std::optional<io::Dataset> data;  ///< What the job reads from those, if it was opened before the job began.
  /// Writes the whole file, adding the given attributes to its own.
  std::function<void(const std::filesystem::path& file, io::FieldWriter::Attributes)> write;
  /// Reads all of a file that an earlier call wrote, and throws an InputError if it is damaged.
  std::function<void(const std::filesystem::path& file)> verify;
  /// Returns each `OutFolder::settings_key` with which version 1 may have written that file for the same request.
  std::function<Words(const std::filesystem::path& file)> version_1_keys;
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
  const FolderPlan* plan = nullptr;  ///< If set, the folder's list gains the plan before any file is written.
  /// Runs on all ranks once no job can be refused, before any file is written. It may be empty. It gets the numbers of
  /// all the jobs that are still to do, if there are any.
  std::function<void(const std::vector<std::size_t>&)> prepare;

  /// Gives job i to rank i modulo the number of ranks. Skips files that an earlier call finished from the same inputs
  /// and settings, unless they have been damaged since. A file depends only on its own job's inputs, so the others may
  /// change or go meanwhile. Refuses to replace a file that may be the only copy of other data.
  Counts fill(const std::vector<FileJob>& jobs, const Context& context) const;

  /// Refuses a folder among the inputs, where a later run would read the outputs as data. Returns the canonical paths
  /// of the inputs that an output could replace.
  std::set<std::filesystem::path> require_apart_from(const Words& inputs) const;

  /// Returns a sentence such as "Wrote 3 files into out."
  std::string summary(const Counts& counts) const;
};

/// Reads all the fields or latents in a file of Whorl's, which verifies their checksums.
void verify_fields(const std::filesystem::path& file);

/// Passes on every rank's messages. Only the root can reach the user.
void say_together(const Words& mine, const Context& context);

/// Returns the part of `OutFolder::settings_key` that says how the data is read.
std::string settings_key_of(const io::Selection& selection);

}  // namespace whorl::workflows
