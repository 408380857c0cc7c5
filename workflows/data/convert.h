// Rewriting data as training sees it, in a layout that is fast to read.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/support/context.h>

#include <string>

namespace whorl::workflows {

struct ConvertOptions {
  io::Selection data;
  /// An HDF5 file, which gets /fields of shape (N, C, space...), or a folder, which gets a file for each input file.
  /// A name without an extension is a folder.
  std::string out;
  bool overwrite = false;        ///< Replaces files that exist. An input is never replaced.
  std::optional<Index> threads;  ///< For each rank. Default: its share of the cores.
};

struct ConvertResult {
  Index samples = 0;
  Index files_written = 0;
  Index files_skipped = 0;  ///< The files in a folder that an earlier call had finished.
};

/// Writes the selected samples as float32, or as float64 if float32 would blur a channel's fluctuations.
/// Each file appears whole or not at all.
ConvertResult convert(const Context& context, const ConvertOptions& options);

}  // namespace whorl::workflows
