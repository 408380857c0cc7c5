// Compressing fields with a trained autoencoder: to plain latents, or within a bound on the error.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <initializer_list>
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
  std::string run;     ///< The folder of a run, or its model.safetensors.
  io::Selection data;  ///< What this leaves empty is read as the run's training data was.
  /// An HDF5 file, or a folder, which gets a file for each input file. A name without an extension is a folder.
  std::string out;
  ErrorBound max_error;           ///< No decoded value is off by more. Without any bound, plain latents are written.
  ErrorBound max_relative_error;  ///< The same, as a share of each channel's range. Give at most one of the two.
  std::vector<Index> tile;        ///< Works in overlapping tiles of this size. Default: only where a field is large.
  bool embed_model = false;       ///< Stores the model in the file, so that decoding needs nothing else.
  bool overwrite = false;         ///< Replaces files that exist. An input is never replaced.
  Machine machine;
};

struct EncodeResult {
  Index samples = 0;
  Index files_written = 0;
  Index files_skipped = 0;  ///< The files in a folder that an earlier call had finished.
  /// With a bound, the fields' bytes as float32 over the bytes written. Otherwise, field values over latent values.
  double ratio = 0;
};

/// Encodes the selected samples. Each file appears whole or not at all.
EncodeResult encode(const Context& context, const EncodeOptions& options);

}  // namespace whorl::workflows
