#include <whorl/core/check.h>
#include <whorl/io/online/reservoir.h>

namespace whorl::io {

void Reservoir::add(Sample sample) {
  if (size() == capacity_) {
    if (drawn_.empty()) ++lost_;
    remove_any(drawn_.empty() ? fresh_ : drawn_);
  }
  fresh_.push_back(std::move(sample));
}

std::vector<Sample> Reservoir::draw(Index count) {
  require(size() > 0, "Reservoir: there is no sample to draw.");
  const Index older = std::ssize(drawn_);
  std::vector<Sample> batch;
  while (std::ssize(batch) < count && !fresh_.empty()) batch.push_back(drawn_.emplace_back(remove_any(fresh_)));
  const Random order = random_.fork(choices_++);
  for (Index i = 0; std::ssize(batch) < count; ++i)
    batch.push_back(Sample(i < older ? drawn_[order.shuffled(i, older)] : batch[i - older]));
  return batch;
}

std::vector<Sample> Reservoir::samples() const {
  std::vector<Sample> all = drawn_;
  all.insert(all.end(), fresh_.begin(), fresh_.end());
  return all;
}

Sample Reservoir::remove_any(std::vector<Sample>& samples) {
  samples[random_.below(choices_++, std::ssize(samples))].swap(samples.back());
  Sample sample = std::move(samples.back());
  samples.pop_back();
  return sample;
}

}  // namespace whorl::io
