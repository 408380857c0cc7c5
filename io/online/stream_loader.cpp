#include <whorl/io/online/stream_loader.h>

namespace whorl::io {
namespace {

LoaderOptions for_changing_rows(LoaderOptions options) {
  options.shuffle = false;
  options.resident_bytes = 0;
  return options;
}

}  // namespace

StreamLoader::StreamLoader(Draw draw, const SampleShape& shape, const Selection& reading, Device device,
                           LoaderOptions options)
    : draw_(std::move(draw)),
      batch_(options.batch),
      table_(std::vector<Sample>(2 * batch_), shape, reading),
      loader_(table_.dataset(), device, for_changing_rows(std::move(options))) {}

// The loader reads one batch ahead, so that one must be in the table by then.
Batch StreamLoader::batch(Index epoch, Index /*index*/) {
  if (!next_) fill(epoch);
  // A continued run must not repeat its crops, so the count follows the epoch, but in step with the two halves.
  Index number = next_.value_or(epoch);
  if (epoch > number) number += (epoch - number) / 2 * 2;
  next_ = number + 1;
  fill(number + 1);
  return loader_.batch(number / 2, number % 2);
}

void StreamLoader::fill(Index number) {
  Index row = number % 2 * batch_;
  for (Sample& sample : draw_(batch_)) table_.replace(row++, std::move(sample));
}

}  // namespace whorl::io
