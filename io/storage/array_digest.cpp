#include <whorl/io/storage/array_digest.h>

#define XXH_INLINE_ALL  // a call for each value would take longer than its hash
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace whorl::io::detail {
namespace {

/// Returns the digest of the values at `stored`, whose positions are `positions` with these strides.
template <class Value>
std::uint64_t digest_as(ArrayReader& reader, const Array& array, const Hyperslab& stored, const Hyperslab& positions,
                        const Indices& strides) {
  const Indices counts = counts_of(stored);
  const Bytes buffer(product(counts) * sizeof(Value));
  auto* const values = buffer.as<Value>();
  reader.read(array, stored, values);
  std::uint64_t sum = 0;
  for_each_run(whole(counts), strides_of(counts), positions, strides, [&](const Run& run) {
    std::uint64_t of_run = 0;
    for (Index i = 0; i < run.count; ++i) {
      const double value = values[run.from + i * run.from_step];
      const std::array<Index, 2> entry{run.to + i * run.to_step, std::isnan(value) ? -1 : std::bit_cast<Index>(value)};
      of_run += XXH3_64bits(entry.data(), sizeof entry);
    }
    sum += of_run;
  });
  return sum;
}

}  // namespace

DigestPieces::DigestPieces(const Array& array, Hyperslab slab)
    : array_(&array), slab_(std::move(slab)), piece_(array.chunk.empty() ? Indices(slab_.size(), 1) : array.chunk) {
  constexpr Index values_in_a_piece = Index{1} << 18;
  Index room = values_in_a_piece / product(piece_);
  for (std::size_t i = 0; i < slab_.size(); ++i) {
    const std::size_t axis = array.storage == Storage::fortran_order ? i : slab_.size() - 1 - i;
    const StridedRange& steps = slab_[axis];
    const Index unit = array.chunk.empty() ? steps.step : array.chunk[axis];
    const Index units = steps.last() / unit - steps.first / unit + 1;
    // A piece that takes all of an axis must reach from index 0, or the grid would cut it in two.
    piece_[axis] = room >= units ? steps.last() + 1 : unit * std::max<Index>(room, 1);
    room /= units;
  }
  for (std::size_t axis = 0; axis < slab_.size(); ++axis) {
    corner_.push_back(slab_[axis].first / piece_[axis] * piece_[axis]);
    grid_.push_back((slab_[axis].last() - corner_[axis]) / piece_[axis] + 1);
  }
}

std::uint64_t DigestPieces::digest(Index piece, ArrayReader& reader) const {
  Indices corner = index_at(whole(grid_), piece);
  for (std::size_t axis = 0; axis < corner.size(); ++axis) corner[axis] = corner_[axis] + corner[axis] * piece_[axis];
  const std::optional<Overlap> part = overlap(slab_, corner, piece_);
  if (!part) return 0;
  Hyperslab stored = part->in_box;
  for (std::size_t axis = 0; axis < stored.size(); ++axis) stored[axis].first += corner[axis];
  const auto digest_of = array_->type.fits_float() && !array_->is_packed() ? digest_as<float> : digest_as<double>;
  return digest_of(reader, *array_, stored, part->in_slab, strides_of(counts_of(slab_)));
}

}  // namespace whorl::io::detail
