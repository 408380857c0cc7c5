// What `encode` says of the archives that it has written.
#pragma once

#include <whorl/nn/infer/errors.h>
#include <whorl/workflows/archive/encode.h>
#include <whorl/workflows/archive/encoder.h>

namespace whorl::workflows {

/// Sums over the archives that one call has written or skipped.
struct ArchiveTotals {
  Index bytes = 0;
  Index model_bytes = 0;
  Index metadata_bytes = 0;
  Index files_with_latents = 0;
  Index files_of_version_1 = 0;
  std::vector<double> bounds;  ///< The largest of each channel.

  /// Each rank passes its own files, since it may not see those of other hosts yet. Their names are whole paths.
  static ArchiveTotals of(const std::vector<FilePart>& files, std::size_t channels, const dist::Group& group);

  void add(const Archive& archive);
  void widen_bounds(const std::vector<double>& others);
};

/// Returns the selected fields' size as float32, and in the types of their files.
std::pair<Index, Index> field_bytes_of(const io::Dataset& data);

std::string describe_sizes(const EncodeResult& result);

void describe_contents(const ArchiveTotals& totals, const EncodeOptions& options, const Encoder& encoder,
                       const Words& channels, const Context& context);

/// Says that plain latents are lossy, and by how much.
void describe_loss(const std::optional<nn::Evaluation>& errors, const Words& channels, const Context& context);

std::string json_of(const EncodeResult& result, const std::optional<nn::Evaluation>& errors, const Words& channels);

}  // namespace whorl::workflows
