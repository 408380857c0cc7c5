#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/loader.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/infer/inference.h>

#include <algorithm>
#include <cmath>
#include <exception>

namespace whorl::nn {
namespace {

/// Enough small samples to keep a device busy, and large ones one at a time.
constexpr Index values_per_batch = Index{1} << 20;

io::Loader loader_for(const InferenceOptions& options, Range samples) {
  const Index values = std::max(options.values_per_sample,
                                volume(options.data.extent(samples.first)) * std::ssize(options.data.channels()));
  // No loss is taken, so the ranks need not add up their valid values.
  return {options.data.subset(samples),
          options.device,
          {.batch = divide_up(values_per_batch, values) * options.group.size(),
           .shuffle = false,
           .shard = options.group.shard(),
           .normalization = options.normalization,
           .task = {.conditioning = options.conditioning},
           .sum_over_ranks = [](Index mine) { return mine; }}};
}

}  // namespace

Range run_of_equal_extents(const io::Dataset& data, Index first) {
  Index end = data.size();
  for (const io::detail::Block& block : data.subset({.first = first, .count = data.size() - first}).blocks()) {
    if (block.extent == data.extent(first)) continue;
    end = block.samples.first - data.range().first;
    break;
  }
  return {.first = first, .count = end - first};
}

Index cells_in(const io::Dataset& data) {
  Index cells = 0;
  for (Index next = 0; next < data.size();) {
    const Range run = run_of_equal_extents(data, next);
    cells += run.count * volume(data.extent(next));
    next = run.end();
  }
  return cells;
}

void for_each_batch(const InferenceOptions& options, const std::function<void(const io::Batch&)>& work,
                    const std::function<void(Range)>& together) {
  const NoGradient no_gradient;
  for (Index next = 0; next < options.data.size();) {
    std::optional<io::Loader> loader;
    Index batches = 0;
    options.group.agree([&] {
      batches = loader.emplace(loader_for(options, run_of_equal_extents(options.data, next))).batches_per_epoch();
    });
    for (Index index = 0; index < batches; ++index) {
      Range samples{.first = next};
      options.group.agree([&] {
        const io::Batch batch = loader->batch(0, index);
        samples.count = batch.global_samples;
        work(batch);
      });
      if (together) together(samples);
      next = samples.end();
    }
  }
}

}  // namespace whorl::nn
