// The format, in numbers of 8 bytes: the length of the packed index, that index, and the packed patterns.
// - The index is the block's three sizes, the number of the pattern of each block of each sample, and each pattern's
// length.
// - A pattern is a block's number of cells, a bit for each value with the channels first, and the invalid values as
//   pairs of a count and a stored value.
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/restore/invalid_cells.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/restore/source_files.h>
#include <whorl/io/select/stored_reader.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

namespace whorl::io::detail {
namespace {

using Numbers = std::vector<std::uint64_t>;

std::string bytes_of_numbers(const Numbers& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(std::uint64_t)};
}

Numbers numbers_of_bytes(std::string_view bytes) {
  Numbers numbers(bytes.size() / sizeof(std::uint64_t));
  if (!numbers.empty()) std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(std::uint64_t));
  return numbers;
}

Extent mask_block_for(const Shape& shape) {
  Extent block = shape.space();
  while (volume(block) > 1 && (volume(block) > 1 << 16 || volume(block) * shape.c > 1 << 20)) {
    Index& longest = *std::ranges::max_element(block);
    longest = divide_up(longest, 2);
  }
  return block;
}

/// Visits the blocks that a box touches, with each one's number within its sample.
void for_each_mask_block(const Box& box, const Extent& field, const Extent& block,
                         const std::function<void(Index, const Box&)>& visit) {
  Hyperslab slab;
  for (int axis = 0; axis < 3; ++axis) slab.push_back({.first = box.origin[axis], .count = box.size[axis]});
  for (const Indices& corner : chunks_under(slab, {block.begin(), block.end()})) {
    Index number = 0;
    for (int axis = 0; axis < 3; ++axis)
      number = number * divide_up(field[axis], block[axis]) + corner[axis] / block[axis];
    visit(number, {.origin = each_axis([&](int axis) { return corner[axis]; }),
                   .size = each_axis([&](int axis) { return std::min(block[axis], field[axis] - corner[axis]); })});
  }
}

Index mask_blocks_in(const Extent& field, const Extent& block) {
  return volume(each_axis([&](int axis) { return divide_up(field[axis], block[axis]); }));
}

/// Returns nothing if every value is valid.
Numbers pattern_of(const std::vector<StoredValue>& values, const std::vector<StoredType>& types) {
  const std::size_t cells = values.size() / types.size();
  Numbers pattern(1 + divide_up(std::ssize(values), 64));
  pattern[0] = cells;
  const std::size_t runs_start = pattern.size();
  for (std::size_t channel = 0; channel < types.size(); ++channel) {
    for (std::size_t cell = 0; cell < cells; ++cell) {
      const StoredValue value = values[cell * types.size() + channel];
      if (types[channel].is_valid(value)) continue;
      const std::size_t bit = channel * cells + cell;
      pattern[1 + bit / 64] |= std::uint64_t{1} << (bit % 64);
      if (pattern.size() == runs_start || pattern.back() != value) pattern.insert(pattern.end(), {0, value});
      ++pattern[pattern.size() - 2];
    }
  }
  return pattern.size() > runs_start ? pattern : Numbers();
}

}  // namespace

std::string InvalidCells::find(const Dataset& data) {
  const Shape shape = Shape::of(data.size(), data.common_extent(), std::ssize(data.channels()));
  const Extent block = mask_block_for(shape);
  if (!data.selection().mask_invalid) return {};
  const StoredReader reader(data);
  ProgressMeter meter("Reading the mask", shape.n * mask_blocks_in(shape.space(), block));
  Numbers index(block.begin(), block.end());
  Numbers lengths;
  std::string patterns;
  std::unordered_map<std::string, std::uint64_t> known;
  for (Index sample = 0; sample < shape.n; ++sample) {
    for_each_mask_block({.size = shape.space()}, shape.space(), block, [&](Index /*number*/, const Box& box) {
      meter.advance();
      const std::string pattern = bytes_of_numbers(pattern_of(reader.read(sample, box), reader.types().of(sample)));
      index.push_back(0);
      if (pattern.empty()) return;
      if (known.size() * pattern.size() > 1U << 27U) known.clear();  // a mask that keeps changing
      const auto [entry, is_new] = known.try_emplace(pattern, lengths.size() + 1);
      index.back() = entry->second;
      if (!is_new) return;
      const std::string packed = pack_bytes(pattern);
      patterns += packed;
      lengths.push_back(packed.size());
      require(static_cast<double>(patterns.size()) <= carried_limits::archive,
              "The mask takes more than {:.0f} MiB, which is the limit for one file of latents. Give {} a folder, or "
              "give {}.",
              carried_limits::archive / carried_limits::mib, "out"_option, "max-error"_option);
    });
  }
  if (lengths.empty()) return {};
  index.insert(index.end(), lengths.begin(), lengths.end());
  const std::string packed = pack_bytes(bytes_of_numbers(index));
  return bytes_of_numbers({packed.size()}) + packed + patterns;
}

InvalidCells::InvalidCells(std::string bytes, const Shape& fields, std::optional<StoredTypes> types,
                           std::string archive)
    : bytes_(std::move(bytes)), fields_(fields), types_(std::move(types)), archive_(std::move(archive)) {
  constexpr std::size_t width = sizeof(std::uint64_t);
  expect(bytes_.size() > width);
  const std::uint64_t length = numbers_of_bytes(std::string_view(bytes_).substr(0, width)).front();
  const Numbers index = numbers_of_bytes(unpack_bytes(std::string_view(bytes_).substr(width, length), archive_));
  expect(index.size() > 3);
  block_ = each_axis([&](int axis) { return static_cast<Index>(index[axis]); });
  for (int axis = 0; axis < 3; ++axis) expect(block_[axis] > 0 && block_[axis] <= fields.space()[axis]);
  const Index blocks = fields.n * mask_blocks_in(fields.space(), block_);
  expect(std::ssize(index) > 3 + blocks);
  numbers_.assign(index.begin() + 3, index.begin() + 3 + blocks);
  ends_ = {width + length};
  for (const std::uint64_t size : std::span(index).subspan(3 + blocks)) {
    expect(size <= bytes_.size());
    ends_.push_back(ends_.back() + size);
  }
  expect(ends_.back() == bytes_.size() && std::ranges::max(numbers_) + 1 == ends_.size());
}

double InvalidCells::physical_of(Index sample, Index index, StoredValue value) const {
  const double physical = types_ ? types_->of(sample)[index % fields_.c].to_physical(value) : double{NAN};
  return std::isfinite(physical) ? physical : double{NAN};
}

void InvalidCells::expect(bool is_whole) const {
  require(is_whole, "{}: its mask is damaged, or is not that of its {} samples.", archive_, fields_.n);
}

void InvalidCells::unpack(std::uint64_t number, Index cells) {
  const std::string_view packed = std::string_view(bytes_).substr(ends_[number - 1], ends_[number] - ends_[number - 1]);
  Numbers pattern = numbers_of_bytes(unpack_bytes(packed, archive_));
  const Index bits = cells * fields_.c;
  Index run = 1 + divide_up(bits, 64);
  expect(std::ssize(pattern) > run && std::cmp_equal(pattern[0], cells));
  unpacked_.clear();
  for (Index bit = 0; bit < bits; ++bit) {
    if ((pattern[1 + bit / 64] >> (bit % 64) & 1U) == 0) continue;
    expect(run + 1 < std::ssize(pattern));
    unpacked_.push_back({.cell = bit % cells, .channel = bit / cells, .value = pattern[run + 1]});
    if (--pattern[run] == 0) run += 2;
  }
  unpacked_number_ = number;
}

void InvalidCells::for_each(Index sample, const Box& box, const std::function<void(Index, StoredValue)>& visit) {
  const Shape values = Shape::of(1, box.size, fields_.c);
  for_each_mask_block(box, fields_.space(), block_, [&](Index position, const Box& block) {
    const std::uint64_t number = numbers_[sample * mask_blocks_in(fields_.space(), block_) + position];
    if (number == 0) return;
    if (number != unpacked_number_) unpack(number, volume(block.size));
    for (const auto& [cell, channel, value] : unpacked_) {
      const Extent in_block{cell / block.size[2] / block.size[1], cell / block.size[2] % block.size[1],
                            cell % block.size[2]};
      const Extent at = each_axis([&](int axis) { return block.origin[axis] + in_block[axis] - box.origin[axis]; });
      if (std::ranges::min(at) >= 0 && std::ranges::equal(at, box.size, std::less()))
        visit(values.offset(0, at[0], at[1], at[2]) + channel, value);
    }
  });
}

}  // namespace whorl::io::detail
