#include <whorl/kernels/conv/tensor_core/tiling.cuh>

#include <limits>

namespace whorl::kernels::tensor_core {
namespace {

/// The limit for one buffer. Shared memory holds two, so the next tile's operands can arrive meanwhile.
constexpr Index max_bytes = max_shared_bytes / 2;
/// With a halo up to this size, the L1 cache, which shares its capacity with shared memory, still holds the weights.
constexpr Index comfortable_bytes = 24 << 10;
/// Fewer channels at a time would use only part of each 32-byte sector that is read.
constexpr int sector_values = 16;

int power_of_two_for(Index count) { return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(count))); }

bool fits_32_bits(const Shape& shape) { return shape.size() > 0 && shape.cells() < Index{1} << 30; }

/// Returns whether every position that is read lies within the range for which an Edge is valid.
bool stays_near_edges(const conv::Window& window, bool transposed, const Shape& in, const Boundaries& boundaries,
                      const Shape& w, const Shape& out) {
  for (int axis = 0; axis < 3; ++axis) {
    if (boundaries[axis] == Boundary::zero || boundaries[axis] == Boundary::replicate) continue;
    const Index stride = window.stride[axis];
    const Index padding = window.padding[axis];
    const Index last_tap = w.space()[axis] - 1;
    const Index last_output = out.space()[axis] - 1;
    const Index before = transposed ? (last_tap - padding) / stride : padding;
    const Index last = transposed ? (last_output + padding) / stride : last_output * stride + last_tap - padding;
    const Index reach = in.space()[axis] - (boundaries[axis] == Boundary::reflect ? 1 : 0);
    if (std::max(before, last + 1 - in.space()[axis]) > reach) return false;
  }
  return true;
}

void choose_phases(Tiling& tiling, const conv::Window& window, const Shape& w) {
  for (int axis = 0; axis < 3; ++axis) {
    const auto stride = static_cast<int>(window.stride[axis]);
    // Along x a run must stay whole, and phases with unequal taps would multiply zeros.
    const bool in_slabs = !tiling.transposed && axis < 2 && w.space()[axis] % stride == 0;
    tiling.padding[axis] = static_cast<int>(window.padding[axis]);
    tiling.step[axis] = in_slabs ? stride : 1;
    tiling.growth[axis] = tiling.transposed ? stride : 1;
    tiling.spacing[axis] = stride / (tiling.step[axis] * tiling.growth[axis]);
    tiling.taps[axis] = static_cast<int>(divide_up(w.space()[axis], tiling.step[axis] * tiling.growth[axis]));
    const int padding = tiling.padding[axis];
    tiling.first_input[axis] = tiling.transposed ? padding / stride - (tiling.taps[axis] - 1) : -padding;
    tiling.first_late_phase[axis] = stride - padding % stride;
  }
}

/// Fills at least 16 columns, with phases if it can, and makes each row start on a chunk.
void choose_columns(Tiling& tiling, int pitch) {
  const int least_fold = tiling.spacing[2] * pitch % chunk_values != 0 ? 2 : 1;
  tiling.output_pitch = std::clamp(power_of_two_for(tiling.outputs), 4, 32 / least_fold);
  // A lane's quarter of the columns must lie within one cell.
  int room = std::min(4, 32 / tiling.output_pitch) / least_fold;
  for (int axis = 2; axis >= 0; --axis) {
    const int growth = tiling.growth[axis];
    const bool merges = room % growth == 0;
    (merges ? tiling.merged : tiling.phases).sizes[axis] = Divisor(growth);
    tiling.lead[axis] = merges ? tiling.padding[axis] % growth : 0;
    if (merges) room /= growth;
  }
  tiling.fold = std::max(least_fold, 16 / (tiling.output_pitch * tiling.merged.cells()));
  tiling.groups = static_cast<int>(divide_up(tiling.outputs, tiling.output_pitch));
}

Index run_cells(const Tiling& tiling, int pitch) {
  return round_up(((tiling.fold - 1) * tiling.spacing[2] + tiling.taps[2]) * pitch, chunk_values) / pitch;
}

Extent halo_of(const Tiling& tiling, const Extent& rows, int pitch) {
  return {(rows[0] - 1) * tiling.spacing[0] + tiling.taps[0], (rows[1] - 1) * tiling.spacing[1] + tiling.taps[1],
          (rows[2] - 1) * tiling.fold * tiling.spacing[2] + run_cells(tiling, pitch)};
}

Extent tiles_of(const Tiling& tiling, const Extent& rows, const Shape& out) {
  return each_axis([&](int axis) {
    return divide_up(tiling.lead[axis] + out.space()[axis],
                     tiling.growth[axis] * rows[axis] * (axis == 2 ? tiling.fold : 1));
  });
}

/// Returns the tile shape with the least staging and multiplying, counting the waste where tiles overhang the field.
Extent choose_rows(const Tiling& tiling, Index count, int pitch, const Shape& out) {
  std::pair best{std::numeric_limits<Index>::max(), Extent{}};
  for (Index width = 1; width <= count; width *= 2) {
    for (Index height = 2; width * height <= count; height *= 2) {
      const Extent rows{count / (width * height), height, width};
      const Extent halo = halo_of(tiling, rows, pitch);
      constexpr Index cost_of_a_short_run = 4;  // in cells
      // ldmatrix reads eight rows, so narrower tiles have bank conflicts
      const Index cost_of_a_row = width < 8 ? 8 : 4;
      const Index cost = halo[0] * halo[1] * (halo[2] + cost_of_a_short_run) + cost_of_a_row * count * tiling.fold;
      best = std::min(best, {cost * volume(tiles_of(tiling, rows, out)), rows});
    }
  }
  return best.second;
}

/// Halves the channels of a slab until the halo fits beside `other_bytes`. Returns whether the halo fits.
bool choose_slabs(Tiling& tiling, const Extent& rows, int pitch, Index other_bytes) {
  for (;; pitch /= 2) {
    const Extent halo = halo_of(tiling, rows, pitch);
    if (volume(halo) > max_bytes) return false;
    tiling.halo = Region::of(halo, pitch, tiling.fold * tiling.spacing[2] * pitch / chunk_values);
    tiling.run_chunks = static_cast<int>(run_cells(tiling, pitch) * pitch / chunk_values);
    tiling.slabs = Grid({tiling.step[0], tiling.step[1], divide_up(tiling.inputs, pitch)});
    const Index bytes = tiling.halo.chunks() * Index{sizeof(uint4)};
    const bool fits = bytes + other_bytes <= max_bytes && 2 * tiling.chunk_pairs() <= max_chunks;
    if (fits && (bytes <= comfortable_bytes || pitch <= sector_values)) return true;
    if (pitch <= chunk_values) return false;
  }
}

}  // namespace

Region Region::of(Extent size, int pitch, int row_chunks) {
  const int plane_bits = std::min(std::countr_zero(static_cast<unsigned>(row_chunks)), 5);
  const int planes = 1 << plane_bits;
  size[2] = round_up(size[2] * pitch, planes * chunk_values) / pitch;  // each line starts in the first plane
  const auto cells = static_cast<int>(volume(size));
  const int stagger = planes == 1 ? 0 : std::max(1, 8 / planes);  // avoids bank conflicts in the writes too
  return {.size = each_axis([&](int axis) { return static_cast<int>(size[axis]); }),
          .reciprocals = each_axis([&](int axis) { return static_cast<std::uint32_t>((1U << 31U) / size[axis] + 1); }),
          .cells = cells,
          .pitch_bits = std::countr_zero(static_cast<unsigned>(pitch)),
          .plane_bits = plane_bits,
          .plane_chunks = static_cast<int>(round_up(cells * pitch / chunk_values / planes, 8)) + stagger};
}

std::optional<Tiling> Tiling::of(const conv::Window& window, bool transposed, const Shape& in,
                                 const Boundaries& boundaries, const Shape& w, const Shape& out, bool stages_dy) {
  const Index reach =
      std::max({std::ranges::max(window.stride), std::ranges::max(window.padding), std::ranges::max(w.space())});
  if (std::max(in.c, out.c) > max_channels || !fits_32_bits(in) || !fits_32_bits(out) || reach > 16)
    return std::nullopt;
  if (!stays_near_edges(window, transposed, in, boundaries, w, out)) return std::nullopt;

  Tiling tiling{.transposed = transposed, .inputs = static_cast<int>(in.c), .outputs = static_cast<int>(out.c)};
  const int pitch = std::max(4, power_of_two_for(in.c));
  choose_phases(tiling, window, w);
  choose_columns(tiling, pitch);

  for (tiling.row_count = max_rows; tiling.row_count >= warp_size; tiling.row_count /= 2) {
    const Extent rows = choose_rows(tiling, tiling.row_count, pitch, out);
    tiling.dy_tile =
        Region::of({rows[0], rows[1], rows[2] * tiling.fold}, tiling.output_pitch, tiling.columns() / chunk_values);
    if (!choose_slabs(tiling, rows, pitch, stages_dy ? tiling.dy_tile.chunks() * sizeof(uint4) : 0)) continue;
    tiling.rows = each_axis([&](int axis) { return static_cast<int>(rows[axis]); });
    tiling.tiles = Grid(tiles_of(tiling, rows, out));
    tiling.items = static_cast<int>(out.n * volume(tiles_of(tiling, rows, out)));
    return tiling;
  }
  return std::nullopt;
}

}  // namespace whorl::kernels::tensor_core
