// The data and the starting weights that all trials of a search share, and by which they can be compared.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

class SearchInputs {
 public:
  /// Opens and hashes the inputs on all ranks.
  SearchInputs(const TrainOptions& shared, const dist::Group& group);

  const io::Dataset& data() const { return data_.front(); }
  /// Returns a line for each input, which depends on its contents and not on its path.
  Words identity() const;
  /// Throws an InputError if a trial that started now would not read what the first trial did. Call it on the root.
  void require_unchanged() const;

 private:
  std::vector<io::Dataset> data_;  // the training data, and then any validation data
  std::vector<Words> files_;       // the files that the paths of each name
  std::string init_;
  std::string init_hash_;
};

}  // namespace whorl::workflows
