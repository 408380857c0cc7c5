#include <whorl/core/check.h>
#include <whorl/io/loading/condition_feed.h>

namespace whorl::io::detail {

ConditionFeed::ConditionFeed(const Examples& examples, const Shape& shape, Device device, const LoaderOptions& options)
    : examples_(examples) {
  const std::optional<Dataset>& fields = examples.conditions().inputs();
  if (!fields) return;
  require(options.augmentation.symmetric == AxisSet{},
          "Whorl cannot tell which of {} change their sign in a mirror. Leave reflect out of {}.", "inputs"_option,
          "augment"_option);
  inputs_.emplace(examples.of_inputs());
  collator_ = make_collator(
      *inputs_, shape.with_channels(std::ssize(fields->channels())), device,
      {.normalization = examples.task().conditioning.input_normalization, .resident_bytes = options.resident_bytes});
}

void ConditionFeed::read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned) {
  if (collator_) collator_->read(items, abandoned);
}

void ConditionFeed::deliver(std::span<const BatchItem> items, Batch& batch) {
  if (collator_) batch.named[Batch::inputs] = collator_->deliver(items).target;
  const TaskSpec& task = examples_.task();
  const Shape shape{.n = std::ssize(items), .c = task.horizon * std::ssize(task.conditioning.parameters)};
  if (shape.c == 0) return;
  std::vector<float> values;
  for (const BatchItem& item : items) {
    for (Index step = 0; step < task.horizon; ++step)
      std::ranges::copy(examples_.conditions().normalized_parameters(examples_.conditioning_sample(item.example, step)),
                        std::back_inserter(values));
  }
  batch.named[Batch::parameters] = Tensor::from_values(shape, values, batch.input.device());
}

}  // namespace whorl::io::detail
