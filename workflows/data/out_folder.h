// Where --out is a folder: one output file for each input file, written by the rank that reads it.
#pragma once

#include <whorl/io/write/field_file.h>
#include <whorl/workflows/data/data.h>

namespace whorl::workflows {

/// A name that ends in a slash, is a folder already, or is new and has no extension.
bool names_a_folder(const std::string& out);

Option out_option(std::string& out, const std::string& data_set);

/// An input file's samples. Fields from other files that are joined to them count as a part of it.
struct FilePart {
  io::Dataset data;
  std::filesystem::path name;  ///< Below the folder that holds all the inputs.
};

std::vector<FilePart> split_by_file(const io::Dataset& data);

/// The data sets that would store these samples under their own names and axes.
std::vector<io::FieldPart> stored_layout(const io::Dataset& data);

/// Of each file below the folder that holds all.
std::vector<std::filesystem::path> relative_names(const Words& files, const Words& paths);

struct FileJob {
  std::filesystem::path name;
  Words inputs;
  /// Writes the file whole, with these attributes among its own.
  std::function<void(const std::filesystem::path& file, io::FieldWriter::Attributes)> write;
};

struct OutFolder {
  std::string path;
  bool overwrite = false;
  Words input_paths;
  std::string recipe;  ///< All but the input files that decides what is written.

  /// Passes over the files that an earlier call with the same recipe finished. Says how many there were of each.
  void fill(const std::vector<FileJob>& jobs, const dist::Group& group) const;
};

std::string recipe_of(const io::Selection& selection);

}  // namespace whorl::workflows
