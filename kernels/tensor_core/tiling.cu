#include <whorl/kernels/tensor_core/tiling.cuh>

#include <limits>

namespace whorl::kernels::tensor_core {
namespace {

/// Up to this, several blocks share a multiprocessor and hide each other's loads.
constexpr Index comfortable_bytes = 40 << 10;

int power_of_two_for(Index count) { return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(count))); }

bool fits_32_bits(const Shape& shape) { return shape.size() > 0 && shape.cells() < Index{1} << 30; }

/// Fills 16 columns, or 32 where that saves padding the inputs, and makes each row start on a chunk.
void choose_fold(Tiling& tiling) {
  tiling.output_pitch = power_of_two_for(std::max(tiling.outputs, 2));
  tiling.fold = std::max(1, 16 / tiling.output_pitch);
  tiling.halo.pitch = power_of_two_for(tiling.inputs);
  const auto starts_on_a_chunk = [&] {
    return tiling.fold * tiling.spacing[2] * tiling.halo.pitch % chunk_values == 0;
  };
  if (!starts_on_a_chunk() && tiling.columns() < 32) tiling.fold *= 2;
  while (!starts_on_a_chunk()) tiling.halo.pitch *= 2;
}

Index run_cells(const Tiling& tiling) {
  const Index cells = (tiling.fold - 1) * tiling.spacing[2] + tiling.taps[2];
  return round_up(cells * tiling.halo.pitch, chunk_values) / tiling.halo.pitch;
}

Extent halo_of(const Tiling& tiling, const Extent& rows) {
  return {(rows[0] - 1) * tiling.spacing[0] + tiling.taps[0], (rows[1] - 1) * tiling.spacing[1] + tiling.taps[1],
          (rows[2] - 1) * tiling.fold * tiling.spacing[2] + run_cells(tiling)};
}

Extent tiles_of(const Tiling& tiling, const Extent& rows, const Shape& out) {
  return each_axis([&](int axis) {
    return divide_up(out.space()[axis], tiling.phases.sizes[axis].value() * rows[axis] * (axis == 2 ? tiling.fold : 1));
  });
}

/// The shape of tile that stages and multiplies the least, counting those that stick out of the field.
Extent choose_rows(const Tiling& tiling, const Shape& out) {
  std::pair best{std::numeric_limits<Index>::max(), Extent{}};
  for (Index width = 1; width <= tile_rows; width *= 2) {
    for (Index height = 1; width * height <= tile_rows; height *= 2) {
      const Extent rows{tile_rows / (width * height), height, width};
      const Extent halo = halo_of(tiling, rows);
      constexpr Index cost_of_a_short_run = 4;  // in cells
      const Index cost = halo[0] * halo[1] * (halo[2] + cost_of_a_short_run) + 2 * tile_rows * tiling.fold;
      best = std::min(best, {cost * volume(tiles_of(tiling, rows, out)), rows});
    }
  }
  return best.second;
}

}  // namespace

std::optional<Tiling> Tiling::of(const conv::Window& window, bool transposed, const Shape& in, const Shape& w,
                                 const Shape& out, int extra_bytes) {
  const Index reach =
      std::max({std::ranges::max(window.stride), std::ranges::max(window.padding), std::ranges::max(w.space())});
  if (std::max(in.c, out.c) > most_channels || !fits_32_bits(in) || !fits_32_bits(out) || reach > 64)
    return std::nullopt;

  Tiling tiling{.transposed = transposed, .inputs = static_cast<int>(in.c), .outputs = static_cast<int>(out.c)};
  for (int axis = 0; axis < 3; ++axis) {
    const Index phases = transposed ? window.stride[axis] : 1;
    tiling.phases.sizes[axis] = Divisor(phases);
    tiling.padding[axis] = static_cast<int>(window.padding[axis]);
    tiling.spacing[axis] = static_cast<int>(window.stride[axis] / phases);
    tiling.taps[axis] = static_cast<int>(divide_up(w.space()[axis], phases));
  }
  choose_fold(tiling);

  const Extent rows = choose_rows(tiling, out);
  const Extent halo = halo_of(tiling, rows);
  const auto bytes = [&] {
    return round_up(volume(halo) * tiling.halo.pitch * 2, 128) + extra_bytes * tiling.columns();
  };
  const auto runs = [&] {
    return Extent{tiling.taps[0], tiling.taps[1], run_cells(tiling) * tiling.halo.pitch / chunk_values};
  };
  while (tiling.halo.pitch > chunk_values &&
         (bytes() > comfortable_bytes + extra_bytes * tiling.columns() || volume(runs()) > most_chunks)) {
    tiling.halo.pitch /= 2;
  }
  const Index items = out.n * volume(tiles_of(tiling, rows, out)) * tiling.phase_count();
  if (bytes() > most_shared_bytes || volume(runs()) > most_chunks || items >= Index{1} << 30) return std::nullopt;

  tiling.slabs = static_cast<int>(divide_up(in.c, tiling.halo.pitch));
  tiling.rows = Grid(rows);
  tiling.tiles = Grid(tiles_of(tiling, rows, out));
  tiling.items = static_cast<int>(items);
  tiling.halo = Region::of(halo, tiling.halo.pitch);
  tiling.runs = Grid(runs());
  tiling.chunks = static_cast<int>(volume(runs()));
  return tiling;
}

}  // namespace whorl::kernels::tensor_core
