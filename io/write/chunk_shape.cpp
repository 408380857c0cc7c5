#include <whorl/io/write/chunk_shape.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

/// Smaller chunks cost more in calls and in the index. Larger ones make a reader of a small crop wait.
constexpr Index least_chunk_bytes = Index{1} << 13;
constexpr Index most_chunk_bytes = Index{1} << 18;

/// Returns a chunk length of at most `wanted` for one axis.
Index fitted_length(Index length, Index box, Index wanted) {
  for (Index chunk = wanted; 2 * chunk >= wanted && box < length; --chunk) {
    const bool fits_boxes = box % chunk == 0 || chunk % box == 0;
    if (fits_boxes && 64 * (round_up(length, chunk) - length) <= length) return chunk;
  }
  return divide_up(length, divide_up(length, wanted));
}

}  // namespace

Indices chunk_shape_for(const Indices& shape, const Indices& box, Index value_bytes) {
  Indices chunk = box;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (product(chunk) * value_bytes < least_chunk_bytes && chunk[axis] < shape[axis])
      chunk[axis] = std::min(2 * chunk[axis], shape[axis]);
  }
  while (product(chunk) * value_bytes > most_chunk_bytes) {
    // Rows stay longer than the other axes, since values are copied a row at a time.
    Indices weights = chunk;
    weights.back() /= 4;
    Index& longest = chunk[std::ranges::max_element(weights) - weights.begin()];
    longest = divide_up(longest, 2);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    chunk[axis] = fitted_length(shape[axis], box[axis], chunk[axis]);
  return chunk;
}

}  // namespace whorl::io::detail
