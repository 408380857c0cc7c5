#include <whorl/io/layouts/hdf5/written_steps.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace whorl::io::detail {
namespace {

bool has_chunks_of_step(hid_t data_set, const Indices& shape, const Indices& chunk, Index step) {
  Indices grid(shape.size());
  std::ranges::transform(shape, chunk, grid.begin(), [](Index size, Index part) { return divide_up(size, part); });
  Hyperslab layer = whole(grid);
  layer[0] = {.first = step / chunk[0], .count = 1};
  for (Index i = 0, count = product(counts_of(layer)); i < count; ++i) {
    std::vector<hsize_t> corner(shape.size());
    std::ranges::transform(index_at(layer, i), chunk, corner.begin(), std::multiplies());
    hsize_t bytes = 0;
    CrashGuard::note_progress();
    if (H5Dget_chunk_storage_size(data_set, corner.data(), &bytes) < 0 || bytes == 0) return false;
  }
  return true;
}

bool holds_only_fill(hid_t data_set, hid_t properties, const Indices& shape, Index step) {
  double fill = 0;
  H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill);
  const auto is_fill = [&](double value) { return value == fill || (std::isnan(value) && std::isnan(fill)); };
  // One plane at a time, since a step may be large, and nearly always its first plane decides.
  Hyperslab planes = whole(shape);
  planes[0] = {.first = step, .count = 1};
  const std::size_t outer = std::max<std::size_t>(shape.size(), 3) - 2;
  Hyperslab plane = planes;
  planes.resize(outer);
  for (Index i = 0; i < product(counts_of(planes)); ++i) {
    for (std::size_t axis = 0; axis < outer; ++axis) plane[axis] = {.first = index_at(planes, i)[axis], .count = 1};
    std::vector<double> values(product(counts_of(plane)));
    if (H5Dread(data_set, H5T_NATIVE_DOUBLE, *hdf5::space_of_shape(counts_of(plane)),
                *hdf5::space_selecting(data_set, plane), H5P_DEFAULT, values.data()) < 0 ||
        !std::ranges::all_of(values, is_fill))
      return false;
  }
  return true;
}

}  // namespace

bool has_all_chunks(hid_t data_set, const Indices& shape, const Indices& chunk) {
  hsize_t expected = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) expected *= divide_up(shape[axis], chunk[axis]);
  hsize_t written = 0;
  return H5Dget_num_chunks(data_set, *hdf5::Handle(H5Dget_space(data_set)), &written) >= 0 && written == expected;
}

Index written_steps(hid_t data_set, hid_t properties) {
  const hdf5::Handle space(H5Dget_space(data_set));
  const Indices shape = hdf5::shape_of(*space);
  const Indices chunk = hdf5::chunk_of(properties);
  const auto all = std::views::iota(Index{0}, shape[0]);
  Index steps =
      std::ranges::partition_point(all, [&](Index step) { return has_chunks_of_step(data_set, shape, chunk, step); }) -
      all.begin();

  // A chunk exists as soon as its first step does, and shows the fill value for its later ones.
  std::array<hsize_t, H5S_MAX_RANK> largest{};
  H5Sget_simple_extent_dims(*space, nullptr, largest.data());
  if (steps == shape[0] && std::cmp_equal(largest[0], shape[0])) return steps;
  while (steps > 0 && (steps - 1) % chunk[0] > 0 && holds_only_fill(data_set, properties, shape, steps - 1)) --steps;
  return steps;
}

}  // namespace whorl::io::detail
