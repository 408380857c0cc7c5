// How samples are cut into blocks, and how the blocks are divided among ranks and threads.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/support/box.h>
#include <whorl/kernels/cpu/parallel.h>

#include <exception>
#include <vector>

namespace whorl::codec {

struct BlockGrid {
  Extent field;  ///< The size of a sample.
  Extent block;  ///< The size of a block. Blocks at the far edges may be smaller.

  /// Returns the number of blocks along each axis of a sample.
  Extent counts() const {
    return each_axis([this](int axis) { return divide_up(field[axis], block[axis]); });
  }

  /// Returns the sample that a block belongs to. Blocks are numbered consecutively through all samples.
  Index sample_of(Index number) const { return number / volume(counts()); }

  io::Box box_of(Index number) const {
    const auto [deep, high, wide] = counts();
    const Extent origin{number / wide / high % deep * block[0], number / wide % high * block[1],
                        number % wide * block[2]};
    return {origin, each_axis([&](int axis) { return std::min(block[axis], field[axis] - origin[axis]); })};
  }

  /// Returns how many blocks a rank processes at a time.
  Index round(Index channels, int threads) const {
    return threads * std::clamp<Index>((Index{1} << 19) / (volume(block) * channels), 1, 256);
  }
};

/// Returns the results of `work(i)` for each i below `count`, computed in parallel. Throws the error of the lowest i.
template <class Work>
auto on_all_threads(Index count, const Work& work) {
  std::vector<decltype(work(Index()))> results(count);
  std::vector<std::exception_ptr> errors(count);
  kernels::cpu::parallel_tasks(count, [&](Index i, int /*worker*/) {
    try {
      results[i] = work(i);
    } catch (const std::exception&) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return results;
}

}  // namespace whorl::codec
