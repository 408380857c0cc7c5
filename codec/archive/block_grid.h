// How samples are cut into blocks, and how the blocks are divided among ranks and threads.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/support/box.h>
#include <whorl/kernels/cpu/parallel.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

namespace whorl::codec {

struct BlockGrid {
  Extent field;  ///< The size of a sample.
  Extent block;  ///< The size of a block. Blocks at the far edges may be smaller.
  /// The first sample of each group of samples that share their blocks, and then the number of samples.
  std::vector<Index> group_starts{0};

  /// Returns the number of blocks along each axis of a sample.
  Extent counts() const {
    return each_axis([this](int axis) { return divide_up(field[axis], block[axis]); });
  }

  Index samples() const { return group_starts.back(); }
  /// Returns the number of blocks. They are numbered consecutively through all groups.
  Index size() const { return (std::ssize(group_starts) - 1) * volume(counts()); }

  Range samples_of(Index number) const {
    const Index group = number / volume(counts());
    return {.first = group_starts[group], .count = group_starts[group + 1] - group_starts[group]};
  }

  /// Returns the blocks that hold any of these samples.
  Range blocks_of(Range samples) const {
    const Index first = std::ranges::upper_bound(group_starts, samples.first) - group_starts.begin() - 1;
    const Index end = std::ranges::lower_bound(group_starts, samples.end()) - group_starts.begin();
    return {.first = first * volume(counts()), .count = (end - first) * volume(counts())};
  }

  io::Box box_of(Index number) const {
    const auto [deep, high, wide] = counts();
    const Extent origin{number / wide / high % deep * block[0], number / wide % high * block[1],
                        number % wide * block[2]};
    return {origin, each_axis([&](int axis) { return std::min(block[axis], field[axis] - origin[axis]); })};
  }

  /// Returns how many blocks a rank processes at a time.
  Index round(Index channels, int threads) const {
    Index frames = 1;
    for (std::size_t i = 1; i < group_starts.size(); ++i)
      frames = std::max(frames, group_starts[i] - group_starts[i - 1]);
    return threads * std::clamp<Index>((Index{1} << 22) / (volume(block) * frames * channels), 1, 256);
  }
};

/// Returns the results of `work(i)` for each i below `count`, computed in parallel. Throws the error of the lowest i.
/// The calling thread first runs `own_work`, if there is any, while the others start.
template <class Work>
auto on_all_threads(Index count, const Work& work, std::function<void()> own_work = {}) {
  std::vector<decltype(work(Index()))> results(count);
  std::vector<std::exception_ptr> errors(count);
  kernels::cpu::parallel_tasks(1 + count, [&](Index i, int worker) {
    if (worker == 0 && own_work) std::exchange(own_work, {})();
    if (i-- == 0) return;  // The first task only gives the calling thread its turn.
    try {
      results[i] = work(i);
    } catch (const std::exception&) {
      errors[i] = std::current_exception();
    }
  });
  if (own_work) own_work();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return results;
}

}  // namespace whorl::codec
