#include <whorl/core/random.h>
#include <whorl/core/shard.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/workers.h>
#include <whorl/physics/patches.h>

#include <algorithm>
#include <cmath>

namespace whorl::physics {
namespace {

constexpr Index ample_piece_values = Index{1} << 18;
constexpr Index most_pieces = 1536;

/// Calls `visit` with the offset of each cell of a patch, and whether that cell repeats the far edge.
template <class Visit>
void for_each_cell(const Shape& shape, Index sample, const io::Box& patch, const Visit& visit) {
  const auto& [first, size] = patch;
  for (Index z = first[0]; z < first[0] + size[0]; ++z) {
    for (Index y = first[1]; y < first[1] + size[1]; ++y) {
      const Index row = shape.offset(sample, std::min(z, shape.d - 1), std::min(y, shape.h - 1), 0);
      for (Index x = first[2]; x < first[2] + size[2]; ++x)
        visit(row + std::min(x, shape.w - 1) * shape.c, z >= shape.d || y >= shape.h || x >= shape.w);
    }
  }
}

template <class Visit>
void for_each_patch(const Shape& shape, const Extent& patch, const Visit& visit) {
  for (Index sample = 0; sample < shape.n; ++sample) {
    for (Index z = 0; z < shape.d; z += patch[0]) {
      for (Index y = 0; y < shape.h; y += patch[1]) {
        for (Index x = 0; x < shape.w; x += patch[2]) for_each_cell(shape, sample, {{z, y, x}, patch}, visit);
      }
    }
  }
}

auto appending(const Fields& from, std::vector<float>& to) {
  return [&](Index cell, bool /*repeats*/) {
    for (Index c = 0; c < from.shape.c; ++c) to.push_back(from.values[cell + c]);
  };
}

}  // namespace

void tame_outliers(Rows& rows, Rows* targets) {
  std::vector<double> norms(rows.count());
  for (Index row = 0; row < rows.count(); ++row) {
    for (const double value : rows[row]) norms[row] += value * value;
    norms[row] = std::sqrt(norms[row]);
  }
  std::vector<double> sorted = norms;
  std::ranges::sort(sorted);
  const double most = 3 * sorted[(sorted.size() - 1) * 9 / 10];
  for (Index row = 0; row < rows.count(); ++row) {
    if (most == 0 || norms[row] <= most) continue;
    const auto factor = static_cast<float>(most / norms[row]);
    for (float& value : rows[row]) value *= factor;
    for (float& value : targets != nullptr ? (*targets)[row] : std::span<float>()) value *= factor;
  }
}

Fields read_pieces(const io::Dataset& data, const io::Normalization& normalization, const Extent& least) {
  const Index channels = std::ssize(data.channels());
  Extent size = data.smallest_extent();
  while (volume(size) * channels > ample_piece_values) {
    const Extent spare = each_axis([&](int axis) { return size[axis] >= 2 * least[axis] ? size[axis] : 0; });
    if (spare == Extent{}) break;
    size[split_axis(spare)] /= 2;
  }
  // Pieces as large as a patch give one row each, so more of them are needed.
  const Index values = volume(size) * channels;
  const Index affordable =
      std::clamp<Index>((Index{1} << (volume(size) <= volume(least) ? 25 : 23)) / values, 2, most_pieces);
  const Index samples = std::min(affordable, data.size());
  const Index count = std::min(affordable, samples * (volume(data.smallest_extent()) / volume(size)));

  Fields pieces{.shape = Shape::of(count, size, channels), .values = std::vector<float>(count * values)};
  io::detail::parallel_for(count, [&](Index i) {
    const Index sample = io::stratified_sample(data.size(), i % samples, samples);
    const Extent origin =
        each_axis([&](int axis) { return Random(axis).below(i, data.extent(sample)[axis] - size[axis] + 1); });
    data.read(sample, {origin, size}, normalization, &pieces.values[i * values]);
  });
  return zero_filled(std::move(pieces));
}

Fields draw_patches(const Fields& pieces, const Extent& patch, Index count) {
  const Shape& shape = pieces.shape;
  const Extent places = each_axis([&](int axis) { return std::max<Index>(shape.space()[axis] - patch[axis], 0) + 1; });
  count = std::min(count, shape.n * volume(places));
  Rows rows{.length = volume(patch) * shape.c};
  rows.values.reserve(count * rows.length);
  for (Index i = 0; i < count; ++i) {
    const Index sample = i * shape.n / count;
    const Index place = Random(sample).shuffled(i % volume(places), volume(places));
    const Extent origin{place / (places[1] * places[2]), place / places[2] % places[1], place % places[2]};
    for_each_cell(shape, sample, {origin, patch}, appending(pieces, rows.values));
  }
  tame_outliers(rows);
  return {.shape = Shape::of(count, patch, shape.c), .values = std::move(rows.values)};
}

Fields spread_samples(const Fields& fields, Index count) {
  Fields some{.shape = fields.shape.with_samples(std::min(count, fields.shape.n))};
  for (Index i = 0; i < some.shape.n; ++i) {
    const Fields one =
        samples_of(fields, {.first = io::stratified_sample(fields.shape.n, i, some.shape.n), .count = 1});
    some.values.insert(some.values.end(), one.values.begin(), one.values.end());
  }
  return some;
}

Index patches_in(const Extent& field, const Extent& patch) {
  return volume(each_axis([&](int axis) { return divide_up(field[axis], patch[axis]); }));
}

Rows cut_into_patches(const Fields& fields, const Extent& patch) {
  Rows rows{.length = volume(patch) * fields.shape.c};
  rows.values.reserve(fields.values.size());
  for_each_patch(fields.shape, patch, appending(fields, rows.values));
  return rows;
}

Fields join_patches(const Rows& patches, const Extent& patch, const Shape& shape) {
  Fields fields{.shape = shape, .values = std::vector<float>(shape.size())};
  Index next = 0;
  for_each_patch(shape, patch, [&](Index cell, bool repeats) {
    if (!repeats) std::copy_n(&patches.values[next], shape.c, &fields.values[cell]);
    next += shape.c;
  });
  return fields;
}

std::vector<float> remove_mean(Rows& rows) {
  std::vector<double> sums(rows.length);
  for (Index row = 0; row < rows.count(); ++row) std::ranges::transform(sums, rows[row], sums.begin(), std::plus());
  std::vector<float> mean(rows.length);
  std::ranges::transform(sums, mean.begin(), [&](double sum) { return sum / static_cast<double>(rows.count()); });
  for (Index row = 0; row < rows.count(); ++row)
    std::ranges::transform(rows[row], mean, rows[row].begin(), std::minus());
  return mean;
}

}  // namespace whorl::physics
