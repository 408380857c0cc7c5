#include <whorl/io/restore/pieces.h>

#include <algorithm>
#include <cstring>

namespace whorl::io::detail {

void for_each_chunk_aligned_piece(const Indices& shape, Indices chunk, Index most_values,
                                  const std::function<void(const Hyperslab&)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  chunk.resize(shape.size(), 1);
  Indices size(shape.size());
  std::ranges::transform(shape, chunk, size.begin(), [](Index a, Index b) { return std::min(a, b); });
  for (std::size_t axis = shape.size(); axis-- > 0;)
    size[axis] = std::min(shape[axis], size[axis] * std::max<Index>(most_values / product(size), 1));

  Hyperslab piece(shape.size());
  for (bool is_done = false; !is_done;) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      piece[axis].count = std::min(size[axis], shape[axis] - piece[axis].first);
    visit(piece);
    is_done = true;
    for (std::size_t axis = shape.size(); is_done && axis-- > 0;) {
      piece[axis].first += size[axis];
      is_done = piece[axis].first >= shape[axis];
      if (is_done) piece[axis].first = 0;
    }
  }
}

void copy_part(std::span<const std::byte> from, const Indices& from_shape, const Hyperslab& from_part,
               std::span<std::byte> to, const Indices& to_shape, const Hyperslab& to_part, Index width) {
  for_each_run(from_part, strides_of(from_shape), to_part, strides_of(to_shape), [&](const Run& run) {
    for (Index i = 0; i < run.count; ++i)
      std::memcpy(&to[(run.to + i * run.to_step) * width], &from[(run.from + i * run.from_step) * width], width);
  });
}

}  // namespace whorl::io::detail
