#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/io/loader.h>
#include <whorl/nn/inference.h>

#include <algorithm>
#include <cmath>
#include <exception>

namespace whorl::nn {
namespace {

/// Enough small samples to keep a device busy, and large ones one at a time.
constexpr Index values_per_batch = Index{1} << 20;

Range run_of_equal_extents(const io::Dataset& data, Index first) {
  Index end = first + 1;
  while (end < data.size() && data.extent(end) == data.extent(first)) ++end;
  return {.first = first, .count = end - first};
}

io::Loader loader_for(const Pass& pass, Range samples) {
  const Index values =
      std::max(pass.values_per_sample, volume(pass.data.extent(samples.first)) * std::ssize(pass.data.channels()));
  // No loss is taken, so the ranks need not add up their valid values.
  return {pass.data.subset(samples),
          pass.device,
          {.batch = divide_up(values_per_batch, values) * pass.group.size(),
           .shuffle = false,
           .shard = pass.group.shard(),
           .normalization = pass.normalization,
           .sum_over_ranks = [](Index mine) { return mine; }}};
}

/// Writes the samples that one rank made.
void write_samples(io::FieldWriter& writer, const io::Dataset& data, Range samples, std::span<const float> values) {
  for (Index i = 0; i < samples.count; ++i) {
    const Index size = std::ssize(values) / samples.count;
    const std::span<const float> sample = values.subspan(i * size, size);
    require(std::ranges::all_of(sample, [](float value) { return std::isfinite(value); }),
            "The model overflows on sample {}, from {}. Is that in the units of the training data?", samples.first + i,
            data.file_of(samples.first + i));
    writer.write(samples.first + i, sample);
  }
}

}  // namespace

void for_each_batch(const Pass& pass, const std::function<void(const io::Batch&)>& work,
                    const std::function<void(Range)>& together) {
  const NoGradient no_gradient;
  for (Index next = 0; next < pass.data.size();) {
    std::optional<io::Loader> loader;
    Index batches = 0;
    pass.group.agree(
        [&] { batches = loader.emplace(loader_for(pass, run_of_equal_extents(pass.data, next))).batches_per_epoch(); });
    for (Index index = 0; index < batches; ++index) {
      Range samples{.first = next};
      pass.group.agree([&] {
        const io::Batch batch = loader->batch(0, index);
        samples.count = batch.global_samples;
        work(batch);
      });
      if (together) together(samples);
      next = samples.end();
    }
  }
}

void write_mapped(const Pass& pass, const std::function<std::vector<float>(const Tensor&)>& map,
                  io::FieldWriter* writer) {
  std::vector<float> mine;
  const auto write_batch = [&](Range batch) {
    std::exception_ptr failure;  // kept until every rank has been heard
    pass.group.gather(mine, [&](int rank, std::span<const float> values) {
      const Range part = Shard{.index = rank, .count = pass.group.size()}.part_of(batch.count);
      try {
        if (!failure)
          write_samples(*writer, pass.data, {.first = batch.first + part.first, .count = part.count}, values);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    });
    pass.group.agree([&] {
      if (failure) std::rethrow_exception(failure);
    });
  };
  for_each_batch(pass, [&](const io::Batch& batch) { mine = map(batch.input); }, write_batch);
  pass.group.on_root([&] { writer->commit(); });
}

}  // namespace whorl::nn
