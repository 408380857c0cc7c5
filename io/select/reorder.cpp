#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/reorder.h>

namespace whorl::io::detail {
namespace {

/// One of the axes along which a block counts its samples.
struct SampleAxis {
  std::size_t letter = 0;
  Index count = 1;
  Index stride = 1;

  Index index_of(Index sample) const { return sample / stride % count; }
};

/// Returns the axis along which the block's marks vary, which has the length 1 if there is none.
SampleAxis varying_axis(const Block& block, const std::vector<bool>& is_marked) {
  const auto decides = [&](const SampleAxis& axis) {
    for (Index i = 0; i < block.samples.count; ++i) {
      if (is_marked[block.samples.first + i] != is_marked[block.samples.first + axis.index_of(i) * axis.stride])
        return false;
    }
    return true;
  };
  SampleAxis axis;
  for (std::size_t letter = block.letters.size(); !decides(axis);) {
    require(letter-- > 0, "The samples to hold out of {} lie along none of its axes.", block.array().title());
    if (role_of(block.letters[letter]) == Role::sample)
      axis = {.letter = letter, .count = block.counts[letter], .stride = axis.stride * axis.count};
  }
  return axis;
}

}  // namespace

Dataset with_last(const Dataset& data, const std::vector<bool>& is_marked) {
  std::vector<Block> blocks;
  std::vector<Index> origins;
  for (const bool mark : {false, true}) {
    bool follows_whole_block = false;
    for (const Block& block : data.blocks()) {
      const SampleAxis axis = varying_axis(block, is_marked);
      const auto has_mark = [&](Index index) { return is_marked[block.samples.first + index * axis.stride] == mark; };
      for (Index first = 0, end = 1; first < axis.count; first = end++) {
        if (!has_mark(first)) continue;
        while (end < axis.count && has_mark(end)) ++end;
        blocks.push_back(axis.count == 1 ? block
                                         : block.with_steps({.first = first, .count = end - first}, axis.letter));
        blocks.back().continues &= follows_whole_block && axis.count == 1;
        for (Index outer = 0; outer < block.samples.count; outer += axis.count * axis.stride) {
          for (Index i = first * axis.stride; i < end * axis.stride; ++i)
            origins.push_back(block.samples.first + outer + i);
        }
      }
      follows_whole_block = axis.count == 1 && has_mark(0);
    }
  }
  return data.reordered(std::move(blocks), std::move(origins), std::count(is_marked.begin(), is_marked.end(), true));
}

}  // namespace whorl::io::detail
