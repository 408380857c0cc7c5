#include <whorl/kernels/bricks/workspace.h>

#include <algorithm>

namespace whorl::kernels::bricks {
namespace {

/// With its slack, and an odd number of cache lines, so that the same place in each slab falls in another cache set.
Index padded(Index floats) { return (divide_up(floats + cpu::slack, 16) | 1) * 16; }

}  // namespace

Brick brick_at(const Plan& plan, Index index) {
  Brick brick{};
  for (int axis = 2; axis >= 0; --axis) {
    brick.first[axis] = index % plan.grid()[axis] * plan.brick()[axis];
    index /= plan.grid()[axis];
  }
  brick.sample = index;
  return brick;
}

void fill(const cpu::Source& source, const Shape& field, Index sample, const Extent& corner, const Shape& block,
          float* values, int worker) {
  const Index from = std::clamp<Index>(-corner[2], 0, block.w);
  const Index to = std::clamp<Index>(field.w - corner[2], from, block.w);
  for (Index z = corner[0]; z < corner[0] + block.d; ++z) {
    for (Index y = corner[1]; y < corner[1] + block.h; ++y, values += block.w * block.c) {
      if (z < 0 || z >= field.d || y < 0 || y >= field.h || from == to) {
        std::fill_n(values, block.w * block.c, 0.F);
        continue;
      }
      std::fill_n(values, from * block.c, 0.F);
      source.read({.sample = sample, .z = z, .y = y, .cells = {corner[2] + from, to - from}}, values + from * block.c,
                  worker);
      std::fill_n(values + to * block.c, (block.w - to) * block.c, 0.F);
    }
  }
}

std::vector<Index> window_starts(const Plan& plan) {
  const Shape input = plan.blocks(3).input;
  const Extent& stride = plan.gather.stride;
  std::vector<Index> starts;
  for (Index z = 0; z < plan.tiles[0]; ++z) {
    for (Index y = 0; y < plan.tiles[1]; ++y) {
      for (Index x = 0; x < plan.tiles[2]; ++x)
        starts.push_back(input.offset(0, z * stride[0], y * stride[1], x * stride[2]));
    }
  }
  return starts;
}

Workspace::Workspace(const Plan& plan)
    : plan_(plan), patch_(reserve(plan.blocks(0).input.size())), brick_(reserve(plan.blocks(0).output.size())) {
  for (int axis = 0; axis < 3; ++axis) {
    if (plan.schemes[axis] == nullptr) continue;
    const Blocks whole = plan.blocks(axis);
    const Blocks slab = plan.blocks(axis + 1);
    Split& split = splits_[axis];
    split.input = Lines::along(axis, whole.input, plan.tiles[axis], padded(slab.input.size()));
    split.output = Lines::along(axis, whole.output, plan.tiles[axis], padded(slab.output.size()));
    split.inputs = reserve(plan.points(axis) * split.input.slab_step);
    split.outputs = reserve(plan.points(axis) * split.output.slab_step);
  }
}

Index Workspace::reserve(Index floats) {
  const Index place = size_;
  size_ += padded(floats);
  return place;
}

void Workspace::fill_patch(const cpu::Source& input, const Brick& brick, float* memory, int worker) const {
  const Gather& gather = plan_.gather;
  const Extent corner =
      each_axis([&](int axis) { return gather.origin[axis] + brick.first[axis] * gather.stride[axis]; });
  fill(input, gather.input, brick.sample, corner, plan_.blocks(0).input, memory + patch_, worker);
}

}  // namespace whorl::kernels::bricks
