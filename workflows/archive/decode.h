// Restoring fields from the files that `encode` wrote.
#pragma once

#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <string>
#include <vector>

namespace whorl::workflows {

struct DecodeOptions {
  /// The folder of a run, or its model.safetensors. It may be empty if the input embeds its model or needs none.
  std::string run;
  std::string input;  ///< A file or a folder that `encode` wrote.
  /// An HDF5 file, which gets /fields of shape (N, C, space...) and an .xdmf beside it, or a folder, which gets the
  /// original files' names and axes. A name without an extension is a folder.
  std::string out;
  std::string samples = ":";  ///< For one file: a range such as "10:20", as in Python, or one sample's number.
  std::vector<Index> tile;    ///< Works in overlapping tiles of this size. Default: only where a field is large.
  bool overwrite = false;     ///< Replaces files that exist. An input is never replaced.
  Machine machine;
};

struct DecodeResult {
  Index samples = 0;        ///< In the files that were written.
  Index files_written = 0;  ///< Not counting an .xdmf.
  Index files_skipped = 0;  ///< The files in a folder that an earlier call had finished.
};

/// Decodes to float32 in physical units. Each file appears whole or not at all.
DecodeResult decode(const Context& context, const DecodeOptions& options);

}  // namespace whorl::workflows
