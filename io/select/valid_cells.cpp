#include <whorl/io/select/valid_cells.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace whorl::io::detail {

constexpr Index word_bits = 64;

ValidCells::ValidCells(const float* values, Index channels, const Extent& size) : channels_(channels), size_(size) {
  const Index all = channels * volume(size);
  words_.reserve(all / word_bits + 1);
  before_.reserve(all / word_bits + 1);
  Index valid = 0;
  for (Index first = 0; first <= all; first += word_bits) {
    std::uint64_t word = 0;
    for (Index bit = 0; bit < std::min(word_bits, all - first); ++bit)
      word |= std::uint64_t{std::isnan(values[first + bit]) ? 0U : 1U} << bit;
    words_.push_back(word);
    before_.push_back(valid);
    valid += std::popcount(word);
  }
}

Index ValidCells::count_before(Index values) const {
  const std::uint64_t earlier = (std::uint64_t{1} << values % word_bits) - 1;
  return before_[values / word_bits] + std::popcount(words_[values / word_bits] & earlier);
}

Index ValidCells::count(const Box& box) const {
  if (box.size == size_) return count_before(channels_ * volume(size_));
  const Index end = std::min(box.origin[2] + box.size[2], size_[2]);
  const Index wrapped = box.origin[2] + box.size[2] - end;
  Index valid = 0;
  for (Index c = 0; c < channels_; ++c) {
    for (Index z = box.origin[0]; z < box.origin[0] + box.size[0]; ++z) {
      for (Index y = box.origin[1]; y < box.origin[1] + box.size[1]; ++y) {
        const Index row = ((c * size_[0] + z % size_[0]) * size_[1] + y % size_[1]) * size_[2];
        valid += count_before(row + end) - count_before(row + box.origin[2]);
        if (wrapped > 0) valid += count_before(row + wrapped) - count_before(row);
      }
    }
  }
  return valid;
}

}  // namespace whorl::io::detail
