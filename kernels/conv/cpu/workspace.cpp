#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/pad/axis.h>

#include <algorithm>
#include <cstring>

namespace whorl::kernels::implicit_gemm {
namespace {

/// With its slack, and an odd number of cache lines, so that the same place in each slab falls in another cache set.
Index padded(Index floats) { return (divide_up(floats + cpu::slack, 16) | 1) * 16; }

}  // namespace

Brick brick_at(const Plan& plan, Index index) {
  Brick brick{};
  for (const int axis : {1, 2, 0}) {  // downwards first, so that a patch can keep rows of the one before
    brick.first[axis] = index % plan.grid()[axis] * plan.brick()[axis];
    index /= plan.grid()[axis];
  }
  brick.sample = index;
  return brick;
}

Box patch_of(const Plan& plan, const Brick& brick) {
  const Gather& gather = plan.gather;
  return {.sample = brick.sample, .cells = each_axis([&](int axis) {
                                    return Range{
                                        .first = gather.origin[axis] + brick.first[axis] * gather.stride[axis],
                                        .count = (plan.brick()[axis] - 1) * gather.stride[axis] + gather.taps[axis]};
                                  })};
}

Box result_of(const Plan& plan, const Brick& brick) {
  const Gather& gather = plan.gather;
  return {.sample = brick.sample, .cells = each_axis([&](int axis) {
                                    return Range{
                                        .first = gather.first_result[axis] + brick.first[axis] * gather.cells()[axis],
                                        .count = plan.brick()[axis] * gather.cells()[axis]};
                                  })};
}

void fill(const cpu::Source& source, const Shape& field, const Boundaries& boundaries, const Box& box, float* values,
          int worker, Index kept_rows) {
  const Shape block = field.with_space(each_axis([&](int axis) { return box.cells[axis].count; }));
  const auto [deep, high, wide] = each_axis([&](int axis) {
    return pad::Axis{.inputs = field.space()[axis], .before = -box.cells[axis].first, .boundary = boundaries[axis]};
  });
  for (Index z = 0; z < block.d; ++z) {
    values = std::copy(values + block.offset(0, 0, block.h - kept_rows, 0), values + block.offset(0, 1, 0, 0), values);
    for (Index y = kept_rows; y < block.h; ++y, values += block.w * block.c) {
      cpu::Row row{.sample = box.sample, .z = deep.source(z), .y = high.source(y)};
      if (row.z < 0 || row.y < 0) {
        std::fill_n(values, block.w * block.c, 0.F);
        continue;
      }
      // From left to right, since a source may overwrite what follows its cells.
      for (Index x = 0; x < block.w; x += row.cells.count) {
        row.cells = {.first = wide.source(x), .count = std::min(wide.run_from(x), block.w - x)};
        if (row.cells.first >= 0) {
          source.read(row, values + x * block.c, worker);
        } else {
          std::fill_n(values + x * block.c, row.cells.count * block.c, 0.F);
        }
      }
    }
  }
}

void join(const float* pieces, Index step, Index count, Index length, float* row) {
  constexpr Index line = 16;
  for (Index piece = 0; piece < count; ++piece, pieces += step, row += length) {
    for (Index i = 0; i < length; i += line) std::memcpy(row + i, pieces + i, line * sizeof(float));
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
    : plan_(plan),
      patch_(reserve(plan.blocks(0).input.size())),
      brick_(reserve(plan.blocks(0).output.size())),
      row_(reserve(plan.brick()[2] * plan.gather.cells()[2] * plan.gather.result.c)) {
  for (int axis = 0; axis < 3; ++axis) {
    if (plan.schemes[axis] == nullptr) continue;
    const Blocks whole = plan.blocks(axis);
    const Blocks slab = plan.blocks(axis + 1);
    Split& split = splits_[axis];
    split.input =
        Lines::along(axis, whole.input, plan.gather.stride[axis], plan.tiles[axis], padded(slab.input.size()));
    split.output = Lines::along(axis, whole.output, 1, plan.tiles[axis], padded(slab.output.size()));
    split.inputs = reserve(plan.points(axis) * split.input.slab_step);
    split.outputs = reserve(plan.points(axis) * split.output.slab_step);
  }
}

Index Workspace::reserve(Index floats) {
  const Index place = size_;
  size_ += padded(floats);
  return place;
}

void Workspace::fill_patch(const cpu::Source& input, const Brick& brick, bool follows, float* memory,
                           int worker) const {
  const Gather& gather = plan_.gather;
  const Box patch = patch_of(plan_, brick);
  const Index new_rows = plan_.brick()[1] * gather.stride[1];
  // Filling a plane may overwrite the start of the next, which must not reach the rows that are kept.
  const bool keeps = follows && brick.first[1] > 0 && new_rows * patch.cells[2].count * gather.input.c >= cpu::slack;
  fill(input, gather.input, gather.boundaries, patch, memory + patch_, worker,
       keeps ? std::max<Index>(patch.cells[1].count - new_rows, 0) : 0);
}

void Workspace::deliver(const Brick& brick, float* memory, cpu::Sink& result, int share) const {
  const Gather& gather = plan_.gather;
  const Shape outputs = plan_.blocks(0).output;
  const Extent corner =
      each_axis([&](int axis) { return gather.first_result[axis] + brick.first[axis] * gather.cells()[axis]; });
  const auto [deep, high, wide] = each_axis([&](int axis) {
    const Index first = std::max<Index>(0, -corner[axis]);
    const Index end =
        std::min(outputs.space()[axis] * gather.cells()[axis], gather.result.space()[axis] - corner[axis]);
    return Range{.first = first, .count = end - first};
  });
  const Index piece = gather.phases[2] * gather.result.c;
  const Index row_phases = gather.phases[0] * gather.phases[1];

  for (Index z = deep.first; z < deep.end(); ++z) {
    for (Index y = high.first; y < high.end(); ++y) {
      float* values = memory + brick_ + outputs.offset(0, z / gather.phases[0], y / gather.phases[1], 0);
      if (row_phases > 1) {
        const Index phase = z % gather.phases[0] * gather.phases[1] + y % gather.phases[1];
        join(values + phase * piece, row_phases * piece, outputs.w * gather.abreast, piece, memory + row_);
        values = memory + row_;
      }
      result.write({.sample = brick.sample,
                    .z = corner[0] + z,
                    .y = corner[1] + y,
                    .cells = {corner[2] + wide.first, wide.count}},
                   values + wide.first * gather.result.c, share);
    }
  }
}

}  // namespace whorl::kernels::implicit_gemm
