// Encodes into a folder, whose archives share one copy of the model.
#pragma once

#include <whorl/workflows/archive/encode_summary.h>

namespace whorl::workflows {

/// Writes an archive for each input file, and returns this rank's own.
std::vector<FilePart> encode_to_folder(const Context& context, const EncodeOptions& options, Encoder encoder,
                                       const FolderPlan& plan, EncodeResult& result);

/// Adds a folder's list to the totals, and its model if an archive needs that. Finished archives may have lost their
/// model, which is then written again.
void add_shared_files(const EncodeOptions& options, const nn::TrainedModel* model, const dist::Group& group,
                      ArchiveTotals& totals);

}  // namespace whorl::workflows
