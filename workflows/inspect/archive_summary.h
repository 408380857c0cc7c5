// Describes archives without decoding them, and without their model.
#pragma once

#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// What one archive holds, or several together. The shape and the channels are those of the first.
struct ArchiveSummary {
  Words archives;
  bool is_bounded = false;
  Words source_files;  ///< Empty for format version 1.
  Index samples = 0;
  std::vector<Index> shape;
  Words channels;
  std::vector<double> bounds;  ///< The largest of each channel. Empty unless every archive is bounded.
  double vrmse = 0;            ///< The largest that an archive was coded for, or 0.
  bool needs_model = false;
  bool holds_model = false;  ///< Whether each archive that needs a model holds it.
  std::string model_file;    ///< The model's name at the top of the folder, if it was stored there.
  RecordedOmissions::Summary left_out;

  /// Returns nothing unless all the files are archives.
  static std::optional<ArchiveSummary> of(const Listings& files);

  std::string text() const;
  Json json() const;
};

}  // namespace whorl::workflows
