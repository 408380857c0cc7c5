#include <whorl/core/check.h>
#include <whorl/io/restore/other_components.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/restore/pieces.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace whorl::io::detail {
namespace {

constexpr double most_carried_values = carried_limits::file / sizeof(StoredValue);

/// Cuts what `all` holds beside `taken` into hyperslabs, with one index along the first axis on which each is not
/// taken.
std::vector<Hyperslab> parts_beside(const Hyperslab& taken, Hyperslab all) {
  std::vector<Hyperslab> parts;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    const StridedRange& range = taken[axis];
    for (Index i = 0; i < all[axis].count && range.count < all[axis].count; ++i) {
      if (i >= range.first && i <= range.last() && (i - range.first) % range.step == 0) continue;
      parts.emplace_back(all)[axis] = {.first = i, .count = 1};
    }
    all[axis] = range;
  }
  return parts;
}

double count_of_values(const Indices& shape) {
  double count = 1;
  for (const Index size : shape) count *= static_cast<double>(size);
  return count;
}

/// Returns the number of 8-byte words that a component takes, with its bits for gaps.
std::size_t words_of_component(std::size_t values) { return values + (values + 63) / 64; }

std::vector<StoredValue> read_component(ArrayReader& reader, const Array& array, const Hyperslab& component) {
  const std::size_t count = product(counts_of(component));
  std::vector<StoredValue> words(words_of_component(count));
  reader.read_stored(array, component, words.data());
  if (std::ranges::find(words, StoredType::gap) == words.end()) return words;
  // An 8-byte value may equal the mark of a gap. Read as a double, only a true gap becomes another NaN.
  std::vector<double> numbers(count);
  reader.read_stored(array, component, numbers.data());
  for (std::size_t i = 0; i < count; ++i) {
    if (words[i] != StoredType::gap || !std::isnan(numbers[i]) || std::bit_cast<StoredValue>(numbers[i]) == words[i])
      continue;
    words[i] = 0;
    words[count + i / 64] |= std::uint64_t{1} << (i % 64);
  }
  return words;
}

}  // namespace

Field with_all_components(Field field) {
  for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
    if (field.axes[axis].role == Role::channel) field.axes[axis].steps = {.count = field.array.shape[axis]};
  }
  return field;
}

double bytes_of_other_components(const Field& field) {
  const Index values = product(counts_of(with_all_components(field).selected())) - product(counts_of(field.selected()));
  return static_cast<double>(values * field.array.type.bytes);
}

OtherComponents fate_of_other_components(const Source& source) {
  double field_bytes = 0;
  double bytes = 0;
  double values = 0;
  for (const Source::Part& part : source.parts) {
    const Array& array = part.field->array;
    const double others = bytes_of_other_components(*part.field);
    if (others > 0 && array.lacks_source) return OtherComponents::unreadable;
    if (others > 0 && (array.type.kind == NumberType::Kind::foreign || array.storage == Storage::flexi))
      return OtherComponents::inexact;
    field_bytes += static_cast<double>(product(counts_of(part.field->selected())) * array.type.bytes);
    bytes += others;
    values += others / static_cast<double>(array.type.bytes);
  }
  const bool is_small = carried_limits::allow(bytes, field_bytes) && values <= most_carried_values;
  return is_small ? OtherComponents::carried : OtherComponents::too_large;
}

std::string pack_other_components(const Source& source) {
  if (source.other_components != OtherComponents::carried) return "";
  ArrayReader reader(/*masks=*/true, /*cache_bytes=*/Index{64} << 20);
  std::string bytes;
  for (const Source::Part& part : source.parts) {
    for (const Hyperslab& other : parts_beside(part.field->selected(), source.restored(*part.field).selected())) {
      const std::vector<StoredValue> words = read_component(reader, part.field->array, other);
      bytes.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(StoredValue));
    }
  }
  return bytes.empty() ? "" : pack_bytes(std::move(bytes));
}

bool fits_whole_shape(const SourceField& field) {
  if (field.whole_shape.empty()) return true;
  const std::size_t rank = field.shape.size();
  if (field.whole_shape.size() != rank || field.firsts.size() != rank || field.steps.size() != rank) return false;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Index first = field.firsts[axis];
    if (first < 0 || first >= field.whole_shape[axis] || field.steps[axis] < 1 ||
        (field.whole_shape[axis] - 1 - first) / field.steps[axis] < field.shape[axis] - 1)
      return false;
  }
  return count_of_values(field.whole_shape) - count_of_values(field.shape) <= most_carried_values;
}

FieldValues join_components(const SourceField& field, const StoredType& type, FieldValues encoded,
                            StoredValue unwritten, std::string_view& carried, const std::string& archive) {
  if (field.whole_shape.empty()) return encoded;
  Hyperslab taken;
  for (std::size_t axis = 0; axis < field.shape.size(); ++axis)
    taken.push_back({.first = field.firsts[axis], .count = field.shape[axis], .step = field.steps[axis]});

  const Index width = type.bytes;
  bool has_gaps = encoded.has_gaps;
  std::vector<std::pair<Hyperslab, std::vector<std::byte>>> others;
  for (const Hyperslab& part : parts_beside(taken, whole(field.whole_shape))) {
    const std::size_t count = product(counts_of(part));
    const std::size_t length = words_of_component(count) * sizeof(StoredValue);
    require(length <= carried.size(), "{} is damaged: its record of {} is too short.", archive, field.path);
    std::vector<StoredValue> words(words_of_component(count));
    std::memcpy(words.data(), carried.data(), length);
    carried.remove_prefix(length);
    std::vector<std::byte>& bytes = others.emplace_back(part, count * width).second;
    for (std::size_t i = 0; i < count; ++i) {
      const bool is_gap = (words[count + i / 64] >> (i % 64) & 1U) != 0;
      has_gaps |= is_gap;
      std::memcpy(&bytes[i * width], is_gap ? &unwritten : &words[i], width);
    }
  }

  auto read = [taken, width, others = std::move(others), encoded = std::move(encoded)](const Hyperslab& piece) {
    const Indices counts = counts_of(piece);
    std::vector<std::byte> values(product(counts) * width);
    if (const std::optional<Overlap> part = overlap(taken, firsts_of(piece), counts)) {
      const Indices own = counts_of(part->in_slab);
      copy_part(encoded.read(part->in_slab), own, whole(own), values, counts, part->in_box, width);
    }
    for (const auto& [slab, bytes] : others) {
      if (const std::optional<Overlap> part = overlap(slab, firsts_of(piece), counts))
        copy_part(bytes, counts_of(slab), part->in_slab, values, counts, part->in_box, width);
    }
    return values;
  };
  return {.read = std::move(read), .has_gaps = has_gaps};
}

}  // namespace whorl::io::detail
