#include <whorl/codec/values/special_cells.h>

namespace whorl::codec {

void SpecialCells::prepare(const GridIndex& size) {
  if (holes.empty()) holes = Grid(size, Layout(size, each_grid_axis([&](int axis) { return size[axis] > 1; })));
}

template <class Coder>
void SpecialCellCoder<Coder>::code(SpecialCells& cells) {
  if (!coder_.code_bit(!cells.holes.empty())) return;
  cells.prepare(size_);
  code_holes(cells.holes);
  Index count = 0;
  for_each_row(size_, [&](const GridIndex& row) {
    count += std::count(cells.holes.at(row), cells.holes.at(row) + size_[row_axis], 1);
  });
  cells.values.resize(count);
  code_values(cells.values);
}

template <class Coder>
void SpecialCellCoder<Coder>::code_holes(Grid& holes) {
  enum RowKind : std::uint8_t { as_in_frame_before, as_in_channel_before, without_holes, other };
  const Index width = holes.width();
  const std::vector<float> zeros(width + 2);
  cells_.resize(256);
  int kind = 0;
  for_each_row(size_, [&](const GridIndex& row) {
    float* const own = holes.at(row);
    const auto before = [&](int axis) {
      return row[axis] > 0 ? holes.at(with_entry(row, axis, row[axis] - 1)) : &zeros[1];
    };
    const std::array<const float*, other> copies{before(time_axis), earlier_.empty() ? &zeros[1] : earlier_.at(row),
                                                 &zeros[1]};
    const auto is_copy = [&](const float* source) { return Coder::is_encoder && std::equal(own, own + width, source); };
    // The kind of the row before is the cheapest to repeat.
    const auto wanted =
        kind != other && is_copy(copies[kind]) ? kind : std::ranges::find_if(copies, is_copy) - copies.begin();
    kind = coder_.code(static_cast<int>(wanted), rows_[kind]);
    if (kind != other) {
      std::copy_n(copies[kind], width, own);
      return;
    }
    const float* const above = before(2);
    const float* const behind = before(1);
    for (Index x = 0; x < width; ++x) {
      float context = 0;
      for (const float hole :
           {own[x - 1], own[x - 2], above[x - 1], above[x], above[x + 1], behind[x], copies[0][x], copies[1][x]})
        context = 2 * context + hole;
      own[x] = static_cast<float>(coder_.code(static_cast<int>(own[x]), cells_[static_cast<int>(context)]));
    }
  });
  earlier_ = holes;
}

// Each run of equal values is its difference from the run before, and its length.
template <class Coder>
void SpecialCellCoder<Coder>::code_values(std::vector<io::StoredValue>& values) {
  for (auto first = values.begin(); first != values.end();) {
    last_ += changes_.code(coder_, static_cast<Index>(*first - last_));
    const auto end = Coder::is_encoder
                         ? std::find_if(first, values.end(), [&](io::StoredValue value) { return value != last_; })
                         : first;
    const std::uint64_t more = repeats_.code_unsigned(coder_, end - first - 1);
    first = std::fill_n(first, std::min<std::uint64_t>(more, values.end() - first - 1) + 1, last_);
  }
}

template class SpecialCellCoder<RangeEncoder>;
template class SpecialCellCoder<RangeDecoder>;

}  // namespace whorl::codec
