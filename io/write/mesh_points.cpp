#include <whorl/io/write/mesh_points.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::io {

std::optional<MeshPoints> MeshPoints::if_needed(const Extent& size, const std::string& letters,
                                                const Coordinates& coordinates) {
  const auto rises = [](const std::vector<double>& line) { return std::ranges::is_sorted(line); };
  if (std::ranges::is_sorted(letters, std::greater()) && std::ranges::all_of(coordinates, rises)) return std::nullopt;
  MeshPoints mesh{.size = size, .letters = letters, .positions = coordinates};
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double>& line = mesh.positions[axis];
    if (line.empty()) {
      line.resize(size[axis]);
      std::iota(line.begin(), line.end(), 0);
    }
    for (std::size_t i = 1; i < line.size(); ++i)
      mesh.fits_float &= std::abs(line[i] - static_cast<float>(line[i])) <= 1e-3 * std::abs(line[i] - line[i - 1]);
  }
  return mesh;
}

std::vector<double> MeshPoints::at(Range points) const {
  std::vector<double> values(3 * points.count);
  for (Index i = 0; i < points.count; ++i) {
    Index rest = points.first + i;
    for (std::size_t axis = 3, letter = letters.size(); letter-- > 0; rest /= size[axis]) {
      --axis;
      values[3 * i + letters[letter] - 'x'] = positions[axis][rest % size[axis]];
    }
  }
  return values;
}

}  // namespace whorl::io
