#include <whorl/core/check.h>
#include <whorl/core/standard_streams.h>
#include <whorl/dist/parallel/reducer.h>

#include <algorithm>
#include <cstdio>

namespace whorl::dist {

Reducer::Reducer(FlatGradients gradients, const Group& group, Options options)
    : gradients_(std::move(gradients)),
      options_(std::move(options)),
      communicator_(Communicator::create(group, gradients_.buffer.device(), options_.sum)),
      is_final_(gradients_.entries.size()) {
  require(options_.buckets > 0, "Reducer: expected at least one bucket, not {}.", options_.buckets);
  if (communicator_->backend() == CommBackend::staged_mpi && group.is_root()) {
    print_message(
        "Ranks share a GPU, which NCCL refuses, so sums go over MPI through pinned memory. "
        "One rank a GPU is faster.");
  }
  cut_buckets();
  for (std::size_t entry = 0; entry < is_final_.size(); ++entry) {
    gradients_.entries[entry].gradient.on_final([this, entry] { mark_final(entry); });
    gradients_.entries[entry].gradient.on_discard([this] { end_step(); });
  }
}

Reducer::~Reducer() {
  for (const auto& entry : gradients_.entries) {
    entry.gradient.on_final(nullptr);
    entry.gradient.on_discard(nullptr);
  }
}

void Reducer::cut_buckets() {
  const Index wanted = divide_up(gradients_.buffer.size(), options_.scatter ? 1 : options_.buckets);
  Index end = gradients_.buffer.size();
  for (std::size_t entry = gradients_.entries.size(); entry-- > 0;) {
    const Index first = gradients_.entries[entry].offset;
    if (end - first < wanted && entry > 0) continue;
    buckets_.push_back({.values = gradients_.buffer.alias({.c = end - first}, first), .first_entry = entry});
    end = first;
  }
}

void Reducer::mark_final(std::size_t entry) {
  if (held_) return;
  require(!is_final_[entry], "Reducer: backward ran twice in one step. Call hold(true) for all but the last pass.");
  is_final_[entry] = true;
  send_final_buckets();
}

void Reducer::send_final_buckets() {
  for (; sent_ < buckets_.size(); ++sent_) {
    const Bucket& bucket = buckets_[sent_];
    const auto first = is_final_.begin() + static_cast<Index>(bucket.first_entry);
    if (std::find(first, is_final_.end(), false) != is_final_.end()) return;
    for (std::size_t entry = bucket.first_entry; entry < is_final_.size(); ++entry) {
      gradients_.entries[entry].gradient.zero_if_unset();
    }
    if (options_.before_sum) options_.before_sum(bucket.values);
    if (!options_.scatter) communicator_->start_sum(bucket.values);
  }
}

void Reducer::finish() {
  is_final_.assign(is_final_.size(), true);
  send_final_buckets();
  if (options_.scatter) communicator_->reduce_scatter(gradients_.buffer);
  end_step();
}

void Reducer::end_step() {
  communicator_->finish();
  is_final_.assign(is_final_.size(), false);
  sent_ = 0;
}

}  // namespace whorl::dist
