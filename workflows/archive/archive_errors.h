// Measures the error of an archive, by decoding it and comparing it with its source.
#pragma once

#include <whorl/nn/infer/errors.h>
#include <whorl/workflows/archive/encoded_file.h>

namespace whorl::workflows {

class ArchiveErrors {
 public:
  explicit ArchiveErrors(const nn::TrainedModel& model)
      : model_(model), table_(std::ssize(model.channels)), max_errors_(model.channels.size()) {}

  /// Adds a file that `model` encoded from `data`.
  void add(const std::string& file, const io::Dataset& data, const EncodedFile::Work& work);

  /// Returns the errors over what any rank has added. Invalid values do not count.
  nn::Evaluation gather(const dist::Group& group) const;

 private:
  const nn::TrainedModel& model_;
  nn::ErrorTable table_;
  std::vector<double> max_errors_;  // Each channel's, measured without the table's rounding to float32.
};

}  // namespace whorl::workflows
