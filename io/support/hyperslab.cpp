#include <whorl/io/support/hyperslab.h>

#include <algorithm>
#include <numeric>

namespace whorl::io::detail {
namespace {

Indices each(const Hyperslab& slab, Index StridedRange::* member) {
  Indices numbers(slab.size());
  std::ranges::transform(slab, numbers.begin(), member);
  return numbers;
}

/// Calls `visit(innermost)` at each place of the outer loops, from `depth` inwards.
void walk(const std::vector<Run>& loops, std::size_t depth, Index from, Index to,
          const std::function<void(const Run&)>& visit) {
  const Run& loop = loops[depth];
  if (depth + 1 == loops.size()) {
    visit({.from = from, .to = to, .count = loop.count, .from_step = loop.from_step, .to_step = loop.to_step});
    return;
  }
  for (Index i = 0; i < loop.count; ++i)
    walk(loops, depth + 1, from + i * loop.from_step, to + i * loop.to_step, visit);
}

}  // namespace

Indices counts_of(const Hyperslab& slab) { return each(slab, &StridedRange::count); }
Indices firsts_of(const Hyperslab& slab) { return each(slab, &StridedRange::first); }
Index product(const Indices& sizes) { return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies()); }

Hyperslab whole(const Indices& shape) {
  Hyperslab slab;
  for (const Index size : shape) slab.push_back({.count = size});
  return slab;
}

Indices strides_of(const Indices& shape) {
  Indices strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Index{1}, std::multiplies());
  return strides;
}

Indices index_at(const Hyperslab& slab, Index position) {
  Indices index(slab.size());
  for (std::size_t axis = slab.size(); axis-- > 0; position /= slab[axis].count) {
    index[axis] = slab[axis].first + position % slab[axis].count * slab[axis].step;
  }
  return index;
}

std::optional<Overlap> overlap(const Hyperslab& slab, const Indices& corner, const Indices& size) {
  Overlap part;
  for (std::size_t axis = 0; axis < slab.size(); ++axis) {
    const auto [first, count, step] = slab[axis];
    const auto taken_before = [&, first = first, count = count, step = step](Index index) {
      return index <= first ? 0 : std::min(count, divide_up(index - first, step));
    };
    const Index start = taken_before(corner[axis]);
    const Index inside = taken_before(corner[axis] + size[axis]) - start;
    if (inside <= 0) return std::nullopt;
    part.in_box.push_back({.first = first + start * step - corner[axis], .count = inside, .step = step});
    part.in_slab.push_back({.first = start, .count = inside});
  }
  return part;
}

std::vector<Indices> chunks_under(const Hyperslab& slab, const Indices& chunk) {
  std::vector<Indices> corners(1);
  for (std::size_t axis = 0; axis < slab.size(); ++axis) {
    const StridedRange& steps = slab[axis];
    std::vector<Indices> longer;
    for (const Indices& corner : corners) {
      for (Index index = steps.first; index <= steps.last();) {
        const Index start = index / chunk[axis] * chunk[axis];
        longer.emplace_back(corner).push_back(start);
        index += round_up(start + chunk[axis] - index, steps.step);
      }
    }
    corners = std::move(longer);
  }
  return corners;
}

Overlap part_in_chunk(const Hyperslab& slab, const Indices& corner, const Indices& chunk) {
  return overlap(slab, corner, chunk).value_or(Overlap());
}

void for_each_run(const Hyperslab& from, const Indices& from_strides, const Hyperslab& to, const Indices& to_strides,
                  const std::function<void(const Run&)>& visit) {
  Run start{.from = 0, .to = 0, .count = 1, .from_step = 1, .to_step = 1};
  std::vector<Run> axes;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    start.from += from[axis].first * from_strides[axis];
    start.to += to[axis].first * to_strides[axis];
    if (from[axis].count == 1) continue;
    axes.push_back({.count = from[axis].count,
                    .from_step = from[axis].step * from_strides[axis],
                    .to_step = to[axis].step * to_strides[axis]});
  }
  std::ranges::sort(axes, std::greater(), &Run::from_step);

  std::vector<Run> loops;
  for (Run inner : axes) {
    // An axis that only goes on where the one inside it ends is no loop of its own.
    if (!loops.empty() && loops.back().from_step == inner.count * inner.from_step &&
        loops.back().to_step == inner.count * inner.to_step) {
      inner.count *= loops.back().count;
      loops.pop_back();
    }
    loops.push_back(inner);
  }
  if (loops.empty()) loops.push_back(start);
  walk(loops, 0, start.from, start.to, visit);
}

}  // namespace whorl::io::detail
