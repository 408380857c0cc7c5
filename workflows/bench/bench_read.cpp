#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/loader.h>
#include <whorl/io/support/bytes.h>
#include <whorl/io/support/input_file.h>
#include <whorl/workflows/bench/bench_read.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/timing.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

void evict(const Words& files) {
  for (const std::string& file : files) io::detail::InputFile(file).evict();
}

/// Returns the data's files, and for a Zarr store the files in it.
Words ordinary_files_of(const io::Dataset& data) {
  Words files;
  for (const std::string& path : files_of(data)) {
    std::ranges::copy(io::detail::stamp_if_any(path) ? Words{path} : io::detail::all_below(path),
                      std::back_inserter(files));
  }
  std::erase_if(files, [](const std::string& file) { return !io::detail::stamp_if_any(file); });
  return files;
}

/// Returns the bytes a second at which `cat` would read the files: one thread, from front to back, into one buffer.
double plain_read_rate(const Words& files, double seconds) {
  constexpr std::size_t at_once = 1U << 20U;
  const io::detail::Bytes buffer(at_once);
  double bytes = 0;
  const Stopwatch clock;
  for (std::size_t i = 0; i < files.size() && clock.seconds() < seconds; ++i) {
    const io::detail::InputFile file(files[i]);
    for (std::size_t at = 0; at < file.size() && clock.seconds() < seconds; at += at_once) {
      const std::span piece = buffer.span().first(std::min(at_once, file.size() - at));
      file.read(at, piece);
      bytes += static_cast<double>(piece.size());
    }
  }
  return bytes / clock.seconds();
}

}  // namespace

Usage usage_of(BenchReadOptions& options) {
  return {
      .groups = {data_options(options.data),
                 {"Batch",
                  {number("batch", "N", options.batch, Limits<Index>{1},
                          "Samples in a batch, over all ranks. Default: 16 a rank, or about 64 MiB"),
                   sizes("crop", "64,64,64", options.crop, "Read boxes of this size, placed at random"),
                   toggle("no-shuffle", options.no_shuffle, "Take the samples in their stored order"),
                   threads_option(options.threads)}},
                 {"Output",
                  {number("epochs", "N", options.epochs, Limits<Index>{1, 1'000'000}, "Passes over the data"),
                   number("seconds", "S", options.seconds, Limits<double>{1e-3, 1e6},
                          "Stop after this long, if they are not over"),
                   toggle("cold", options.cold, "First drop the files from the system's cache, to time the disk")}}},
      .required = {"data"}};
}

Printout bench_read(const Context& context, const BenchReadOptions& options) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  const MachineScope scope(world, {.threads = options.threads});

  const io::Dataset data = open(options.data, world);
  std::vector<Index> crop = options.crop;
  const std::optional<Extent> box = crop_for(data, crop);
  const auto channels = data.channels().size();
  const Index sample_bytes =
      volume(box.value_or(data.smallest_extent())) * static_cast<Index>(channels * sizeof(float));
  const Index usual_batch = world.size() * std::clamp<Index>((Index{64} << 20) / sample_bytes, 1, 16);
  io::Loader loader = world.agree_on([&] {
    return io::Loader(data, Device::cpu(),
                      {.batch = options.batch.value_or(usual_batch),
                       .crop = box,
                       .shuffle = !options.no_shuffle,
                       .shard = world.shard(),
                       .normalization = {.offset = std::vector(channels, 0.5), .scale = std::vector(channels, 2.0)},
                       .sum_over_ranks = [](Index mine) { return mine; }});
  });

  const Words files = ordinary_files_of(data);
  double samples = 0;
  double taken = 0;
  world.agree([&] { evict(options.cold ? files : Words()); });
  world.agree([&] {
    const Stopwatch clock;
    const Index batches = loader.batches_per_epoch();
    ProgressMeter meter("Reading");
    for (Index i = 0; i < options.epochs * batches && clock.seconds() < options.seconds; ++i) {
      const io::Batch next = loader.batch(i / batches, i % batches);
      samples += static_cast<double>(next.input.shape().n);
      // The batches or the seconds may run out first.
      const double share = std::max(static_cast<double>(i + 1) / static_cast<double>(options.epochs * batches),
                                    clock.seconds() / options.seconds);
      meter.reach(share);
    }
    taken = clock.seconds();
    const io::Loader finished = std::move(loader);  // Destroying the loader stops its reading ahead.
  });
  const double rate = world.sum(samples / taken);
  const double bytes_rate = rate * static_cast<double>(sample_bytes);
  samples = world.sum(samples);

  double plain_rate = 0;
  world.on_root([&] {
    evict(options.cold ? files : Words());
    plain_rate = plain_read_rate(files, options.seconds);
  });
  return {
      .text = fmt::format(
          "{:.1f} samples/s, or {:.0f} MB/s of normalised float32. One plain read of the files runs at {:.0f} MB/s.\n",
          rate, bytes_rate / 1e6, plain_rate / 1e6),
      .json = to_text({{"samples_per_second", rate},
                       {"bytes_per_second", bytes_rate},
                       {"plain_read_bytes_per_second", plain_rate},
                       {"samples", static_cast<Index>(samples)},
                       {"threads", host::threads()},
                       {"ranks", world.size()}})};
}

}  // namespace whorl::workflows
