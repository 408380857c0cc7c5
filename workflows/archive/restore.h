// Decodes archives into a folder, as the files that went in.
#pragma once

#include <whorl/workflows/archive/archive_models.h>
#include <whorl/workflows/archive/decode.h>

namespace whorl::workflows {

/// The ranks share the archives of a folder, or the decoding of a single archive.
DecodeResult restore_files(const Context& context, const DecodeOptions& options, ModelFinder& models, Device device);

}  // namespace whorl::workflows
