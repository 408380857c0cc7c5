// Measures the error of an archive, by decoding it and comparing it with its source.
#pragma once

#include <whorl/nn/infer/errors.h>
#include <whorl/workflows/archive/encoded_file.h>

namespace whorl::workflows {

class ArchiveErrors {
 public:
  /// `model` may be null if no archive needs one.
  ArchiveErrors(const nn::TrainedModel* model, Index channels) : model_(model), table_(channels) {}

  /// Adds a file that was encoded from `data`.
  void add(const std::string& file, const io::Dataset& data, const EncodedFile::Work& work);

  /// Returns the errors over what any rank has added. Invalid values do not count.
  nn::Evaluation gather(const dist::Group& group) const { return table_.gather(group).front(); }

 private:
  const nn::TrainedModel* model_;
  nn::ErrorTable table_;
};

}  // namespace whorl::workflows
