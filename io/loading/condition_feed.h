// Adds a task's parameters and input fields to the loader's batches.
#pragma once

#include <whorl/io/loading/collator.h>

namespace whorl::io::detail {

/// Its two calls alternate as those of a `Collator` do.
class ConditionFeed {
 public:
  ConditionFeed(const Examples& examples, const Shape& shape, Device device, const LoaderOptions& options);

  void read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned);
  void deliver(std::span<const BatchItem> items, Batch& batch);

 private:
  const Examples& examples_;
  std::optional<Examples> inputs_;  // with an example for each of `examples_`, whose target has the inputs of its steps
  std::unique_ptr<Collator> collator_;
};

}  // namespace whorl::io::detail
