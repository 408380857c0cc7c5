#include <whorl/kernels/conv/cpu/workspace.h>
#include <whorl/kernels/pad/axis.h>

#include <algorithm>
#include <cstring>

namespace whorl::kernels::implicit_gemm {
namespace {

/// Adds the slack and rounds up to an odd number of cache lines, so that the same offset in each slab falls in a
/// different cache set.
Index padded(Index floats) { return (divide_up(floats + cpu::slack, 16) | 1) * 16; }

}  // namespace

Tile tile_at(const Plan& plan, Index index) {
  Tile tile{};
  for (const int axis : {1, 2, 0}) {  // y varies fastest, so that a patch can reuse rows of the previous patch
    tile.first[axis] = index % plan.grid()[axis] * plan.tile_size()[axis];
    index /= plan.grid()[axis];
  }
  tile.sample = index;
  return tile;
}

Box patch_of(const Plan& plan, const Tile& tile) {
  const GemmProblem& problem = plan.problem;
  const auto cells = each_axis([&](int axis) {
    return Range{.first = problem.origin[axis] + tile.first[axis] * problem.stride[axis],
                 .count = (plan.tile_size()[axis] - 1) * problem.stride[axis] + problem.taps[axis]};
  });
  return {.sample = tile.sample, .cells = cells};
}

Box result_of(const Plan& plan, const Tile& tile) {
  const GemmProblem& problem = plan.problem;
  const auto cells = each_axis([&](int axis) {
    return Range{.first = problem.first_result[axis] + tile.first[axis] * problem.cells()[axis],
                 .count = plan.tile_size()[axis] * problem.cells()[axis]};
  });
  return {.sample = tile.sample, .cells = cells};
}

void fill(const cpu::Source& source, const Shape& field, const Boundaries& boundaries, const Box& box, float* values,
          int worker, Index kept_rows) {
  const Shape block = field.with_space(each_axis([&](int axis) { return box.cells[axis].count; }));
  const auto [along_z, along_y, along_x] = each_axis([&](int axis) {
    return pad::Axis{.inputs = field.space()[axis], .before = -box.cells[axis].first, .boundary = boundaries[axis]};
  });
  for (Index z = 0; z < block.d; ++z) {
    values = std::copy(values + block.offset(0, 0, block.h - kept_rows, 0), values + block.offset(0, 1, 0, 0), values);
    for (Index y = kept_rows; y < block.h; ++y, values += block.w * block.c) {
      cpu::Row row{.sample = box.sample, .z = along_z.source(z), .y = along_y.source(y)};
      if (row.z < 0 || row.y < 0) {
        std::fill_n(values, block.w * block.c, 0.F);
        continue;
      }
      // From left to right, since a source may overwrite what follows its cells.
      for (Index x = 0; x < block.w; x += row.cells.count) {
        row.cells = {.first = along_x.source(x), .count = std::min(along_x.run_from(x), block.w - x)};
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
  const Extent& stride = plan.problem.stride;
  std::vector<Index> starts;
  for (Index z = 0; z < plan.gemm_rows[0]; ++z) {
    for (Index y = 0; y < plan.gemm_rows[1]; ++y) {
      for (Index x = 0; x < plan.gemm_rows[2]; ++x)
        starts.push_back(input.offset(0, z * stride[0], y * stride[1], x * stride[2]));
    }
  }
  return starts;
}

Workspace::Workspace(const Plan& plan)
    : plan_(plan),
      patch_(reserve(plan.blocks(0).input.size())),
      output_tile_(reserve(plan.blocks(0).output.size())),
      row_(reserve(plan.tile_size()[2] * plan.problem.cells()[2] * plan.problem.result.c)) {
  for (int axis = 0; axis < 3; ++axis) {
    if (plan.schemes[axis] == nullptr) continue;
    const Blocks whole = plan.blocks(axis);
    const Blocks slab = plan.blocks(axis + 1);
    Slabs& slabs = slabs_[axis];
    slabs.input =
        Lines::along(axis, whole.input, plan.problem.stride[axis], plan.gemm_rows[axis], padded(slab.input.size()));
    slabs.output = Lines::along(axis, whole.output, 1, plan.gemm_rows[axis], padded(slab.output.size()));
    slabs.inputs = reserve(plan.points(axis) * slabs.input.slab_step);
    slabs.outputs = reserve(plan.points(axis) * slabs.output.slab_step);
  }
}

Index Workspace::reserve(Index floats) {
  const Index place = size_;
  size_ += padded(floats);
  return place;
}

void Workspace::fill_patch(const cpu::Source& input, const Tile& tile, bool follows, float* memory, int worker) const {
  const GemmProblem& problem = plan_.problem;
  const Box patch = patch_of(plan_, tile);
  const Index new_rows = plan_.tile_size()[1] * problem.stride[1];
  // Filling a plane may overwrite the start of the next, which must not reach the rows that are kept.
  const bool keeps = follows && tile.first[1] > 0 && new_rows * patch.cells[2].count * problem.input.c >= cpu::slack;
  fill(input, problem.input, problem.boundaries, patch, memory + patch_, worker,
       keeps ? std::max<Index>(patch.cells[1].count - new_rows, 0) : 0);
}

void Workspace::store_tile(const Tile& tile, float* memory, cpu::Sink& result, int task) const {
  const GemmProblem& problem = plan_.problem;
  const Shape outputs = plan_.blocks(0).output;
  const Extent corner =
      each_axis([&](int axis) { return problem.first_result[axis] + tile.first[axis] * problem.cells()[axis]; });
  const auto [along_z, along_y, along_x] = each_axis([&](int axis) {
    const Index first = std::max<Index>(0, -corner[axis]);
    const Index end =
        std::min(outputs.space()[axis] * problem.cells()[axis], problem.result.space()[axis] - corner[axis]);
    return Range{.first = first, .count = end - first};
  });
  const Index piece = problem.phases[2] * problem.result.c;
  const Index row_phases = problem.phases[0] * problem.phases[1];

  for (Index z = along_z.first; z < along_z.end(); ++z) {
    for (Index y = along_y.first; y < along_y.end(); ++y) {
      float* values = memory + output_tile_ + outputs.offset(0, z / problem.phases[0], y / problem.phases[1], 0);
      if (row_phases > 1) {
        const Index phase = z % problem.phases[0] * problem.phases[1] + y % problem.phases[1];
        join(values + phase * piece, row_phases * piece, outputs.w * problem.x_fold, piece, memory + row_);
        values = memory + row_;
      }
      result.write({.sample = tile.sample,
                    .z = corner[0] + z,
                    .y = corner[1] + y,
                    .cells = {corner[2] + along_x.first, along_x.count}},
                   values + along_x.first * problem.result.c, task);
    }
  }
}

}  // namespace whorl::kernels::implicit_gemm
