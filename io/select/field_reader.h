// From a block's arrays to a sample's channels.
#pragma once

#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

/// `sample` counts from the block's first.
void read_sample(ArrayReader& reader, const Block& block, Index sample, const Box& box,
                 const Normalization& normalization, Order order, float* values);

enum class NotFinite : std::uint8_t { invalid, kept };

/// Physical, unrounded and channels last.
void read_exactly(ArrayReader& reader, const Block& block, Index sample, const Box& box, double* values,
                  NotFinite not_finite = NotFinite::invalid);

/// Whole rows, then whole planes, as far as they fit. So each piece's cells follow one another in the box.
Box first_piece(const Box& box, Index most_cells);
void for_each_piece(const Box& box, Index most_cells, const std::function<void(const Box&)>& visit);

}  // namespace whorl::io::detail
