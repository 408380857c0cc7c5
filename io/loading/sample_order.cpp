#include <whorl/io/loading/sample_order.h>
#include <whorl/io/select/block.h>

#include <algorithm>
#include <utility>

namespace whorl::io::detail {
namespace {

/// The system caches files' pages, and has more room for that than a process would ask for.
constexpr double page_cache_factor = 16;
constexpr Index shortest_cheap_read = Index{1} << 16;

/// How many stored indices along an axis are read together.
Index shared_along(const Field& field, std::size_t axis) {
  const Array& array = field.array;
  if (!array.chunk.empty()) return array.chunk[axis];
  if (array.storage != Storage::c_order && array.storage != Storage::fortran_order) return 1;
  Index run_bytes = array.type.bytes;
  bool is_cut_up = false;
  for (std::size_t other = 0; other < array.shape.size(); ++other) {
    const bool is_inside = (other > axis) == (array.storage == Storage::c_order);
    if (other != axis && is_inside) run_bytes *= array.shape[other];
    is_cut_up |=
        other != axis && !is_inside && field.axes[other].role == Role::space && field.axes[other].steps.count > 1;
  }
  return is_cut_up && run_bytes < shortest_cheap_read ? array.shape[axis] : 1;
}

/// Stretches of a letter's selected indices that are read together, by the field that shares the most.
std::vector<Range> stretches_of(const Block& block, int letter) {
  if (letter == no_letter) return {{.count = 1}};
  StridedRange steps{.count = block.counts[letter]};
  Index shared = 1;
  for (const Field& field : block.fields) {
    for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
      if (field.axes[axis].letter != letter || shared_along(field, axis) <= shared) continue;
      shared = shared_along(field, axis);
      steps = field.axes[axis].steps;
    }
  }
  std::vector<Range> stretches;
  for (const Indices& corner : chunks_under({steps}, {shared})) {
    const StridedRange part = part_in_chunk({steps}, corner, {shared}).in_slab.front();
    stretches.push_back({.first = part.first, .count = part.count});
  }
  return stretches;
}

bool shares_anything(const Block& block) {
  return std::ranges::any_of(block.fields, [](const Field& field) {
    for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
      if (field.axes[axis].role == Role::sample && field.axes[axis].steps.count > 1 && shared_along(field, axis) > 1)
        return true;
    }
    return false;
  });
}

/// The share of the cache that one sample takes.
double room_for_a_sample(const Block& block, double cache_bytes) {
  double room = 0;
  for (const Field& field : block.fields) {
    const auto bytes = static_cast<double>(volume(block.extent) * field.components() * field.array.type.bytes);
    room += bytes / cache_bytes / (field.array.chunk.empty() ? page_cache_factor : 1);
  }
  return room;
}

}  // namespace

SampleOrder::SampleOrder(const Dataset& data, Index batch, std::uint64_t seed)
    : random_(Random(seed).fork("order")), samples_(data.size()) {
  const auto cache_bytes = static_cast<double>(std::max<Index>(data.selection().cache_mib, 1) << 20);
  double room_for_all = 0;
  for (const Block& block : data.blocks()) {
    if (shares_anything(block))
      room_for_all += static_cast<double>(block.samples.count) * room_for_a_sample(block, cache_bytes);
  }
  if (room_for_all <= 0.9) return;

  double room_for_a_group = 0;
  for (const Block& block : data.blocks()) {
    const std::size_t before = groups_.size();
    add_groups(block, data.range());
    for (const Group& group : std::span(groups_).subspan(before)) {
      largest_group_ = std::max(largest_group_, group.size());
      room_for_a_group =
          std::max(room_for_a_group, static_cast<double>(group.size()) * room_for_a_sample(block, cache_bytes));
    }
  }
  outgrows_cache_ = room_for_a_group > 1;
  // Some room is left for the groups that are on their way out.
  const auto affordable =
      static_cast<Index>(std::clamp(0.75 / room_for_a_group, 1.0, static_cast<double>(groups_.size())));
  batch = std::min(batch, samples_);
  period_ = batch * std::max<Index>(1, affordable / batch);
  // A batch that spans whole groups needs no cache for them.
  lanes_ = std::min(period_, std::max(affordable, batch / largest_group_));
}

void SampleOrder::add_groups(const Block& block, Range range) {
  std::vector<int> letters{no_letter, no_letter};
  for (int letter = 0; letter < std::ssize(block.letters); ++letter) {
    if (role_of(block.letters[letter]) == Role::sample && block.counts[letter] > 1) letters = {letters[1], letter};
  }
  const std::vector<Range> down = stretches_of(block, letters[0]);
  const std::vector<Range> across = stretches_of(block, letters[1]);
  const Index width = across.back().end();
  for (Index sheet = block.samples.first; sheet < block.samples.end(); sheet += down.back().end() * width) {
    for (const Range& rows : down) {
      for (const Range& columns : across) {
        const Index first = sheet + rows.first * width + columns.first - range.first;
        if (first >= 0 && first + (rows.count - 1) * width + columns.count <= range.count) {
          groups_.push_back({.first = first, .rows = rows.count, .row_step = width, .columns = columns.count});
          continue;
        }
        // The subset's edge cuts through this group.
        for (Index start = first; start < first + rows.count * width; start += width) {
          const Index from = std::max<Index>(start, 0);
          const Index to = std::min(start + columns.count, range.count);
          if (from < to) groups_.push_back({.first = from, .rows = 1, .row_step = width, .columns = to - from});
        }
      }
    }
  }
}

Index SampleOrder::in_sequence(Index place) const {
  const Index rounds = samples_ / period_;
  if (place >= rounds * period_) return place;
  const Index slot = place % period_;
  const Index lane = slot * lanes_ / period_;
  const Index first_slot = divide_up(lane * period_, lanes_);
  const Index slots = divide_up((lane + 1) * period_, lanes_) - first_slot;
  return rounds * first_slot + place / period_ * slots + slot - first_slot;
}

Index SampleOrder::at(Index epoch, Index place) {
  const Random random = random_.fork(epoch);
  if (lanes_ == 0) return random.shuffled(place, samples_);
  const auto group_at = [&](Index position) -> const Group& {
    return groups_[random.shuffled(position, std::ssize(groups_))];
  };
  if (std::exchange(epoch_, epoch) != epoch) {
    ends_.resize(groups_.size());
    for (Index position = 0, end = 0; position < std::ssize(groups_); ++position)
      ends_[position] = end += group_at(position).size();
  }
  const Index index = in_sequence(place);
  const Index position = std::ranges::upper_bound(ends_, index) - ends_.begin();
  const Group& group = group_at(position);
  const Index member = random.fork(position).shuffled(ends_[position] - 1 - index, group.size());
  return group.first + member / group.columns * group.row_step + member % group.columns;
}

}  // namespace whorl::io::detail
