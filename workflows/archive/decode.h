// Restoring fields from the files that `encode` wrote.
#pragma once

#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <string>
#include <vector>

namespace whorl::workflows {

struct DecodeOptions {
  /// The folder of a run, or its model.safetensors. It is needed only for an archive that has no copy
  /// of its model.
  std::string run;
  std::string input;  ///< A file or a folder that `encode` wrote, or a glob.
  /// An HDF5 file, which gets /fields of shape (N, C, space...) and an .xdmf beside it, or a folder, which gets the
  /// files that were encoded. A name without an extension is a folder.
  std::string out;
  std::string samples = ":";  ///< For one file: a range such as "10:20", as in Python, or one sample's number.
  std::vector<Index> tile;    ///< Works in overlapping tiles of this size. Default: only where a field is large.
  bool overwrite = false;     ///< Replaces files that exist. An input is never replaced.
  Machine machine;
};

struct DecodeResult {
  Index samples = 0;                  ///< In the files that were written.
  Index files_written = 0;            ///< Not counting an .xdmf.
  Index files_skipped = 0;            ///< The files in a folder that an earlier call had finished.
  std::vector<std::string> left_out;  ///< The arrays and files that `encode` left out.
  std::string json;                   ///< All of the above.
};

/// Each file appears whole or not at all. If a folder lacks some of its archives, the others are restored before the
/// InputError is thrown.
DecodeResult decode(const Context& context, const DecodeOptions& options);

}  // namespace whorl::workflows
