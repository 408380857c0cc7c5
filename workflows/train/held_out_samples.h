// The samples of a stream that an online run validates on, which it keeps in its folder.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/online/sample.h>
#include <whorl/io/select/dataset.h>

#include <filesystem>

namespace whorl::workflows {

class HeldOutSamples {
 public:
  HeldOutSamples() = default;
  /// Takes the samples that follow the first `kept`.
  HeldOutSamples(std::span<const io::Sample> samples, Index kept, const io::SampleShape& shape);

  /// Returns no samples if there is no such file. All ranks call it.
  static HeldOutSamples read(const std::filesystem::path& file, const dist::Group& group);
  void write(const std::filesystem::path& file) const;

  bool empty() const { return samples_.empty(); }
  io::Dataset dataset(const io::Selection& reading) const;

  /// Whether a sample must be kept from training because it is a copy of one of these, as from a restarted solver.
  bool excludes(const io::Sample& sample) const;

 private:
  std::vector<io::Sample> samples_;
  io::SampleShape shape_;
  bool recur_ = false;  // the flow repeats itself exactly, so leaving out the copies could leave nothing to train on
};

}  // namespace whorl::workflows
