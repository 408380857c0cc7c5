// Reads a block's arrays into a sample's channels.
#pragma once

#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

/// Reads a box of a sample as normalised floats. `sample` is counted from the block's first sample.
void read_sample(ArrayReader& reader, const Block& block, Index sample, const Box& box,
                 const Normalization& normalization, Order order, float* values);

/// Whether NaN and infinity are treated as invalid values or passed through.
enum class NotFinite : std::uint8_t { invalid, kept };

/// Reads a box of a sample as physical values in full precision, channels last.
void read_exactly(ArrayReader& reader, const Block& block, Index sample, const Box& box, double* values,
                  NotFinite not_finite = NotFinite::invalid);

/// Reads a box of a sample as its arrays store it, channels last.
void read_stored_values(ArrayReader& reader, const Block& block, Index sample, const Box& box, StoredValue* values);

/// These cut a box into pieces of at most `most_cells` cells. A piece takes whole rows and then whole planes where they
/// fit, so its cells are consecutive in the box.
Box first_piece(const Box& box, Index most_cells);
void for_each_piece(const Box& box, Index most_cells, const std::function<void(const Box&)>& visit);

}  // namespace whorl::io::detail
