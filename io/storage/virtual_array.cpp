#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/listing.h>
#include <whorl/io/layouts/hdf5/virtual_mapping.h>
#include <whorl/io/layouts/hdf5/written_steps.h>
#include <whorl/io/storage/virtual_array.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

Indices without_ones(Indices counts) {
  std::erase(counts, 1);
  return counts;
}

std::string missing(const Mapping& mapping) { return fmt::format("its source {} is missing", mapping.source); }

/// Returns the indices that a hyperslab shares with a mapping's target, as positions in either.
std::optional<Overlap> overlap_with(const Hyperslab& slab, const Hyperslab& target) {
  Indices span;
  for (const StridedRange& axis : target) span.push_back(axis.last() - axis.first + 1);
  std::optional<Overlap> part = overlap(slab, firsts_of(target), span);
  for (std::size_t axis = 0; part && axis < slab.size(); ++axis) {
    const auto [first, count, step] = part->in_box[axis];
    const Index period = target[axis].step / std::gcd(step, target[axis].step);
    Index skipped = 0;
    while (skipped < std::min(count, period) && (first + skipped * step) % target[axis].step != 0) ++skipped;
    if (skipped == std::min(count, period)) return std::nullopt;
    const Index shared = divide_up(count - skipped, period);
    part->in_box[axis] = {.first = (first + skipped * step) / target[axis].step,
                          .count = shared,
                          .step = period * step / target[axis].step};
    part->in_slab[axis] = {.first = part->in_slab[axis].first + skipped, .count = shared, .step = period};
  }
  return part;
}

/// Converts a source's values to the virtual data set's type, as HDF5 does for other programs.
void change_type(StoredType from, const StoredType& to, std::span<StoredValue> values) {
  if (from == to) return;
  from.marks_gaps = true;
  for (StoredValue& value : values) {
    if (from.is_gap(value)) continue;
    const long double number = from.to_extended(value);
    if (!to.is_integer() || !from.is_integer()) {
      value = to.from_physical(static_cast<double>(to.is_integer() ? std::trunc(number) : number));
    } else if (number < to.to_extended(to.lowest())) {
      value = to.lowest();
    } else if (number > to.to_extended(to.highest())) {
      value = to.highest();
    }
  }
}

class VirtualArray final : public OpenArray {
 public:
  VirtualArray(Array array, std::vector<Mapping> mappings, bool is_made_unsigned, ArrayReader& reader)
      : array_(std::move(array)), is_made_unsigned_(is_made_unsigned), reader_(reader), pieces_(mappings.size()) {
    for (std::size_t i = 0; i < mappings.size(); ++i) pieces_[i].mapping = std::move(mappings[i]);
  }

  void read(const Hyperslab& slab, const Values& values) const override {
    std::vector<std::pair<Piece*, Overlap>> parts;
    for (Piece& piece : pieces_) {
      if (auto part = overlap_with(slab, piece.mapping.target)) parts.emplace_back(&piece, *part);
    }
    const bool overlaps = mark_holes(slab, parts, values);
    const auto read_part = [&](Index i) { read_piece(*parts[i].first, parts[i].second, slab, values); };
    for (Index i = 0; overlaps && i < std::ssize(parts); ++i) read_part(i);  // the later one wins
    if (!overlaps) parallel_for(std::ssize(parts), read_part);
  }

 private:
  struct Piece {
    Mapping mapping;
    std::mutex mutex;
    std::optional<Array> source;

    const Array& list() {
      const std::scoped_lock lock(mutex);
      return source ? *source : source.emplace(describe_data_set(mapping.found, mapping.path));
    }
  };

  /// Returns whether any two parts overlap.
  bool mark_holes(const Hyperslab& slab, const std::vector<std::pair<Piece*, Overlap>>& parts,
                  const Values& values) const {
    const Indices counts = counts_of(slab);
    const Indices strides = strides_of(counts);
    std::vector<char> covered(product(counts));
    Index total = 0;
    for (const auto& [piece, part] : parts) {
      for_each_run(part.in_slab, strides, part.in_slab, strides, [&](const Run& run) {
        for (Index i = 0; i < run.count; ++i) covered[run.to + i * run.to_step] = 1;
        total += run.count;
      });
    }
    if (const auto hole = std::ranges::find(covered, 0); hole != covered.end()) {
      // When masking, all becomes NaN, and the parts then overwrite theirs.
      Hyperslab gap = whole(counts);
      const Indices first = index_at(gap, hole - covered.begin());
      for (std::size_t axis = 0; axis < gap.size() && !reader_.masks(); ++axis) gap[axis].first = first[axis];
      reader_.leave_gap(array_, slab, gap, values, "no source of this virtual data set covers it");
    }
    return total > std::ranges::count(covered, 1);
  }

  void read_piece(Piece& piece, const Overlap& part, const Hyperslab& slab, const Values& values) const {
    const Mapping& mapping = piece.mapping;
    if (mapping.is_missing()) {
      reader_.leave_gap(array_, slab, part.in_slab, values, missing(mapping));
      return;
    }
    const Array& source = piece.list();
    Hyperslab from = mapping.from.empty() ? whole(source.shape) : mapping.from;
    const bool fits = std::ranges::equal(from, source.shape, std::less(), &StridedRange::last);
    require(fits && product(counts_of(from)) == product(counts_of(mapping.target)),
            "{} has the shape {}, which is not what {} takes from it.", source.title(), format_shape(source.shape),
            array_.title());
    require(without_ones(counts_of(from)) == without_ones(counts_of(mapping.target)),
            "{} gives {} another shape, which cannot be read.", array_.title(), source.title());
    // The axes longer than 1 correspond.
    auto source_axis = from.begin();
    for (std::size_t axis = 0; axis < slab.size(); ++axis) {
      if (mapping.target[axis].count == 1) continue;
      while (source_axis->count == 1) ++source_axis;
      const StridedRange& wanted = part.in_box[axis];
      *source_axis = {.first = source_axis->first + wanted.first * source_axis->step,
                      .count = wanted.count,
                      .step = wanted.step * source_axis->step};
      ++source_axis;
    }

    const Indices counts = counts_of(part.in_slab);
    const Bytes buffer(product(counts) * sizeof(double));
    Array nested = source;
    nested.nesting = array_.nesting + 1;
    // Only the virtual data set may have the attribute _Unsigned.
    if (is_made_unsigned_ && nested.type.is_integer() && nested.type.bytes == array_.type.bytes)
      nested.type.kind = array_.type.kind;
    require(nested.nesting <= most_nesting,
            "{} is a virtual data set whose sources lead back to it, or more than {} deep.", array_.title(),
            most_nesting);
    if (std::holds_alternative<StoredValue*>(values)) {
      reader_.read_stored(nested, from, buffer.as<StoredValue>());
      change_type(stored_type_of(nested.type), stored_type_of(array_.type),
                  std::span(buffer.as<StoredValue>(), product(counts)));
    } else {
      reader_.read_stored(nested, from, buffer.as<double>());
    }
    // Either way, each value's eight bytes are copied as they are.
    place(double_type, buffer.data.get(), counts, {.in_box = whole(counts), .in_slab = part.in_slab}, slab, values);
  }

  Array array_;
  bool is_made_unsigned_;
  ArrayReader& reader_;
  mutable std::vector<Piece> pieces_;
};

/// The library would read whatever is missing as the fill value.
void require_whole_sources(const Array& array, const VirtualLayout& layout) {
  const auto expect = [&](bool is_whole, const std::string& cause) {
    require(is_whole, "Cannot read {}: it is a virtual data set with irregular mappings, and {}.", array.title(),
            cause);
  };
  expect(!layout.has_holes, "they may not cover all of it");
  for (const Mapping& mapping : layout.mappings) {
    expect(!mapping.is_missing(), missing(mapping));
    const Array source = describe_data_set(mapping.found, mapping.path, array.nesting + 1);
    const Handle data_set(H5Dopen2(*hdf5::open_file(source.file), source.path.c_str(), H5P_DEFAULT));
    const Indices chunk = hdf5::chunk_of(*Handle(H5Dget_create_plist(*data_set)));
    expect(chunk.empty() ? H5Dget_storage_size(*data_set) > 0 : has_all_chunks(*data_set, source.shape, chunk),
           fmt::format("a part of {} was never written", source.title()));
  }
}

}  // namespace

std::unique_ptr<OpenArray> open_virtual(const Array& array, hid_t data_set, hid_t properties, ArrayReader& reader) {
  if (H5Pget_layout(properties) != H5D_VIRTUAL) return nullptr;
  VirtualLayout layout = VirtualLayout::of(data_set, properties);
  if (!layout.is_regular) {
    require_whole_sources(array, layout);
    return nullptr;
  }
  const bool is_made_unsigned =
      array.type.kind == NumberType::Kind::unsigned_integer && H5Tget_sign(*Handle(H5Dget_type(data_set))) == H5T_SGN_2;
  return std::make_unique<VirtualArray>(array, std::move(layout.mappings), is_made_unsigned, reader);
}

bool is_assembled(const OpenArray& array) { return dynamic_cast<const VirtualArray*>(&array) != nullptr; }

void require_sources(const Array& array, const Hyperslab& slab, ArrayReader& reader) {
  if (reader.masks()) return;
  const hdf5::Reading reading(array.file);
  const Handle data_set(H5Dopen2(*hdf5::open_file(array.file), array.path.c_str(), H5P_DEFAULT));
  const VirtualLayout layout = VirtualLayout::of(*data_set, *Handle(H5Dget_create_plist(*data_set)));
  for (const Mapping& mapping : layout.mappings) {
    if (!mapping.is_missing()) continue;
    if (const std::optional<Overlap> part = overlap_with(slab, layout.is_regular ? mapping.target : whole(array.shape)))
      reader.leave_gap(array, slab, part->in_slab, {}, missing(mapping));
  }
}

}  // namespace whorl::io::detail
