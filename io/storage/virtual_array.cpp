#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/virtual_mapping.h>
#include <whorl/io/storage/virtual_array.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

constexpr int most_nesting = 8;

Indices without_ones(Indices counts) {
  std::erase(counts, 1);
  return counts;
}

std::string missing(const Mapping& mapping) { return fmt::format("its source {} is missing", mapping.source); }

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
  VirtualArray(Array array, std::vector<Mapping> mappings, ArrayReader& reader)
      : array_(std::move(array)), reader_(reader), pieces_(mappings.size()) {
    for (std::size_t i = 0; i < mappings.size(); ++i) {
      pieces_[i].target = mappings[i].target.empty() ? whole(array_.shape) : mappings[i].target;
      pieces_[i].mapping = std::move(mappings[i]);
    }
  }

  void read(const Hyperslab& slab, const Values& values) const override {
    std::vector<std::pair<Piece*, Overlap>> parts;
    for (Piece& piece : pieces_) {
      if (auto part = overlap(slab, firsts_of(piece.target), counts_of(piece.target)))
        parts.emplace_back(&piece, *part);
    }
    const bool overlaps = mark_holes(slab, parts, values);
    const auto read_part = [&](Index i) { read_piece(*parts[i].first, parts[i].second, slab, values); };
    for (Index i = 0; overlaps && i < std::ssize(parts); ++i) read_part(i);  // the later one wins
    if (!overlaps) parallel_for(std::ssize(parts), read_part);
  }

 private:
  struct Piece {
    Mapping mapping;
    Hyperslab target;
    std::mutex mutex;
    std::optional<Array> source;

    const Array& list() {
      const std::scoped_lock lock(mutex);
      return source ? *source : source.emplace(find_array(mapping.found, mapping.path));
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
    require(fits && without_ones(counts_of(from)) == without_ones(counts_of(piece.target)),
            "{} has the shape {}, which is not what {} takes from it.", source.title(), format_shape(source.shape),
            array_.title());
    // The axes longer than 1 correspond.
    auto source_axis = from.begin();
    for (std::size_t axis = 0; axis < slab.size(); ++axis) {
      if (piece.target[axis].count == 1) continue;
      while (source_axis->count == 1) ++source_axis;
      const StridedRange& wanted = part.in_box[axis];
      *source_axis = {.first = source_axis->first + wanted.first, .count = wanted.count, .step = wanted.step};
      ++source_axis;
    }

    const Indices counts = counts_of(part.in_slab);
    const Bytes buffer(product(counts) * sizeof(double));
    Array nested = source;
    nested.nesting = array_.nesting + 1;
    require(nested.nesting <= most_nesting,
            "{} is a virtual data set whose sources lead back to it, or more than {} deep.", array_.title(),
            most_nesting);
    if (std::holds_alternative<StoredValue*>(values)) {
      reader_.read_stored(nested, from, buffer.as<StoredValue>());
      change_type(stored_type_of(source.type), stored_type_of(array_.type),
                  std::span(buffer.as<StoredValue>(), product(counts)));
    } else {
      reader_.read_stored(nested, from, buffer.as<double>());
    }
    // Either way, each value's eight bytes are copied as they are.
    place(double_type, buffer.data.get(), counts, {.in_box = whole(counts), .in_slab = part.in_slab}, slab, values);
  }

  Array array_;
  ArrayReader& reader_;
  mutable std::vector<Piece> pieces_;
};

bool is_made_of_boxes(const Mapping& mapping, const Array& array) {
  if (mapping.is_pattern || !mapping.joins_boxes) return false;
  const Indices target = mapping.target.empty() ? array.shape : counts_of(mapping.target);
  return target.size() == array.shape.size() &&
         (mapping.from.empty() || without_ones(counts_of(mapping.from)) == without_ones(target));
}

}  // namespace

std::unique_ptr<OpenArray> open_virtual(const Array& array, hid_t data_set, hid_t properties, ArrayReader& reader) {
  if (H5Pget_layout(properties) != H5D_VIRTUAL) return nullptr;
  std::vector<Mapping> mappings = mappings_of(data_set, properties);
  if (std::ranges::all_of(mappings, [&](const Mapping& mapping) { return is_made_of_boxes(mapping, array); })) {
    return std::make_unique<VirtualArray>(array, std::move(mappings), reader);
  }
  for (const Mapping& mapping : mappings) {
    require(!mapping.is_missing(), "Cannot read {}: it is a virtual data set, and {}.", array.title(),
            missing(mapping));
    if (!mapping.is_pattern) find_array(mapping.found, mapping.path);
  }
  return nullptr;
}

bool is_assembled(const OpenArray& array) { return dynamic_cast<const VirtualArray*>(&array) != nullptr; }

void require_sources(const Array& array, const Hyperslab& slab, ArrayReader& reader) {
  std::vector<Mapping> mappings;
  {
    const auto lock = hdf5::lock();
    const Handle data_set(H5Dopen2(*hdf5::open_file(array.file), array.path.c_str(), H5P_DEFAULT));
    mappings = mappings_of(*data_set, *Handle(H5Dget_create_plist(*data_set)));
  }
  for (const Mapping& mapping : mappings) {
    if (!mapping.is_missing()) continue;
    const Hyperslab target =
        is_made_of_boxes(mapping, array) && !mapping.target.empty() ? mapping.target : whole(array.shape);
    const std::optional<Overlap> part = overlap(slab, firsts_of(target), counts_of(target));
    if (part && !reader.masks()) reader.leave_gap(array, slab, part->in_slab, {}, missing(mapping));
  }
}

}  // namespace whorl::io::detail
