// Compressing fields: within a bound on the error, to a mean error, or to an autoencoder's plain latents.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

/// One number for all channels, as in `0.01`, or one for each field or channel, as in `{0.01, 0.5}`.
struct ErrorBound {
  ErrorBound() = default;
  // NOLINTBEGIN(google-explicit-constructor): a bound is written as plain numbers
  ErrorBound(double bound) : ErrorBound({bound}) {}
  ErrorBound(std::initializer_list<double> bounds) : ErrorBound(std::vector<double>(bounds)) {}
  ErrorBound(const std::vector<double>& bounds);
  // NOLINTEND(google-explicit-constructor)

  /// The numbers as text, because that text is part of what identifies the finished files in an output folder.
  std::vector<std::string> numbers;
};

struct EncodeOptions {
  std::string run;     ///< The folder of a run, or its model.safetensors. Only plain latents need one.
  io::Selection data;  ///< What this leaves empty is read as the run's training data was.
  /// An HDF5 file, or a folder, which gets a file for each input file. A name without an extension is a folder.
  std::string out;
  ErrorBound max_error;           ///< No decoded value is off by more.
  ErrorBound max_relative_error;  ///< The same, as a share of each channel's range.
  std::vector<Index> tile;        ///< Works in overlapping tiles of this size. Default: only where a field is large.
  /// By default the model goes into the file, or once into a folder. This puts it into each file of a folder too.
  bool embed_model = false;
  bool no_embed_model = false;  ///< Leaves the model out, so that decoding needs the run.
  bool overwrite = false;       ///< Replaces files that exist. An input is never replaced.
  Machine machine;
  std::string periodic;  ///< The space axes along which the data repeats, or "none". Default: the run's that it spans.
  /// Decodes a coded archive, for the result's `vrmse` and `max_error`. Plain latents are always measured.
  bool measure_errors = false;
  /// Instead of a bound: the archive's VRMSE is just below this. Without any of the three, the run's own target
  /// applies, and if it has none, plain latents are written.
  std::optional<double> target_vrmse;
};

struct EncodeResult {
  Index samples = 0;
  Index files_written = 0;
  Index files_skipped = 0;  ///< The files in a folder that an earlier call had finished.
  // The sizes and errors are those of the skipped files too.
  double ratio = 0;       ///< The fields' size as float32, over `bytes`.
  Index bytes = 0;        ///< Of everything that was written.
  Index model_bytes = 0;  ///< The model's share of `bytes`.
  Index metadata_bytes =
      0;                  ///< The share of the files' structure, their small variables, the mask and a folder's list.
  Index field_bytes = 0;  ///< The fields' size in the types of their files.
  std::optional<double> vrmse;
  std::optional<double> max_error;    ///< In physical units, over all channels.
  std::vector<std::string> left_out;  ///< The arrays and files that the archive does not hold.
  std::string json;                   ///< The above and each channel's errors, as `whorl encode --json` prints it.
};

/// Encodes the selected samples. Each file appears whole or not at all.
EncodeResult encode(const Context& context, const EncodeOptions& options);

}  // namespace whorl::workflows
