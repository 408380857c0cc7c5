#include <whorl/kernels/conv/cpu/convolution.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

Convolution::Convolution(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      workspace_(plan),
      packed_(round_up(std::max(cpu::max_workers() * workspace_.size(), weights_.spare_size()), 16)) {}

Index Convolution::scratch_floats() const { return packed_ + weights_.size(); }

void Convolution::run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const {
  float* const packed = scratch + packed_;
  cpu::parallel_ranges(plan_.panels(), weights_.panel_size(), [&](Range panels, int worker) {
    for (Index panel = panels.first; panel < panels.end(); ++panel)
      weights_.pack(panel, w, packed, scratch + worker * weights_.panel_size());
  });

  const std::vector<Index> windows = window_starts(plan_);
  const std::vector<Panel> all_panels = panels();
  const cpu::GuidedSchedule schedule{
      .items = plan_.tile_count(),
      .workers = cpu::workers_for(plan_.tile_count(), volume(plan_.gemm_rows) * weights_.size())};
  schedule.for_each_task([&](Range tiles, int task, int worker) {
    float* const memory = scratch + worker * workspace_.size();
    for (Index index = tiles.first; index < tiles.end(); ++index) {
      const Tile tile = tile_at(plan_, index);
      workspace_.fill_patch(input, tile, index > tiles.first, memory, worker);
      convolve({.windows = windows, .panels = all_panels, .weights = packed, .memory = memory}, 0, {},
               memory + workspace_.patch(), memory + workspace_.output_tile());
      workspace_.store_tile(tile, memory, result, task);
    }
  });
  result.close();
}

// In the channels-last layout, each row of a window is one contiguous segment.
std::vector<Convolution::Panel> Convolution::panels() const {
  const Blocks gemm = plan_.blocks(3);
  const Shape window = Shape::of(1, gemm.taps, gemm.input.c * plan_.micro_kernel.columns);
  std::vector<Panel> panels(plan_.panels());
  for (Index index = 0; index < plan_.panels(); ++index) {
    const auto [along_z, along_y, along_x] = plan_.taps_of(index);
    panels[index].length = along_x.count * gemm.input.c;
    for (Index z = along_z.first; z < along_z.end(); ++z) {
      for (Index y = along_y.first; y < along_y.end(); ++y) {
        panels[index].segments.push_back(
            {.a = gemm.input.offset(0, z, y, along_x.first), .b = window.offset(0, z, y, along_x.first)});
      }
    }
  }
  return panels;
}

void Convolution::convolve(const Worker& worker, int axis, Extent point, const float* input, float* output) const {
  while (axis < 3 && plan_.schemes[axis] == nullptr) ++axis;
  if (axis == 3) {
    multiply(worker, point, input, output);
    return;
  }
  const Scheme& scheme = *plan_.schemes[axis];
  const Workspace::Slabs& slabs = workspace_.slabs(axis);
  float* const inputs = worker.memory + slabs.inputs;
  float* const outputs = worker.memory + slabs.outputs;
  scheme.transform_input(slabs.input, input, inputs);
  for (Index i = 0; i < scheme.points(); ++i) {
    point[axis] = i;
    convolve(worker, axis + 1, point, inputs + i * slabs.input.slab_step, outputs + i * slabs.output.slab_step);
  }
  scheme.inverse_transform_output(slabs.output, outputs, output);
}

// The last panel goes first, because its padding columns overwrite the first columns of the next output.
void Convolution::multiply(const Worker& worker, const Extent& point, const float* input, float* output) const {
  const cpu::MicroKernel& micro_kernel = plan_.micro_kernel;
  cpu::GemmLayout layout{.rows = worker.windows, .b_step = micro_kernel.columns, .c_step = plan_.problem.columns()};
  for (Index panel = std::ssize(worker.panels) - 1; panel >= 0; --panel) {
    layout.segments = worker.panels[panel].segments;
    layout.length = worker.panels[panel].length;
    micro_kernel.multiply(layout, input, worker.weights + weights_.offset(panel, point),
                          output + panel * micro_kernel.columns);
  }
}

}  // namespace whorl::kernels::implicit_gemm
