// A Fortran record is its length, its bytes, and its length again. gfortran and Intel's compilers cut a record of over
// 2 GiB into subrecords. The first marker of each but the last is negative, as is the second of each but the first.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/raw.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <cstring>

namespace whorl::io::detail {
namespace {

NumberType type_in(const RawLayout& layout) {
  return NumberType::from_numpy(layout.type.empty() ? "<f4" : layout.type);
}

struct Subrecord {
  Index first_byte;
  Index bytes;
  Index record_bytes;  ///< The length of the whole record.
};

struct MarkerType {
  Index bytes;
  bool big_endian;
};

/// Returns the file's subrecords from a byte on, or none unless they reach exactly to its end.
std::vector<Subrecord> subrecords_from(const InputFile& file, Index at, MarkerType type) {
  const auto marker_at = [&](Index position) -> Index {
    std::string bytes = file.read(position, type.bytes);
    if (type.big_endian) std::ranges::reverse(bytes);
    Index marker = 0;
    std::memcpy(&marker, bytes.data(), bytes.size());
    return type.bytes == 4 ? static_cast<std::int32_t>(marker) : marker;
  };
  const auto size = static_cast<Index>(file.size());
  std::vector<Subrecord> subrecords;
  std::size_t record = 0;
  Index record_bytes = 0;
  // Zeros look like empty records, of which no writer makes many.
  for (Index empty = 0;
       size - at >= 2 * type.bytes && empty < 100 && std::ssize(subrecords) < limits::fortran_records;) {
    const Index marker = marker_at(at);
    const Index room = size - at - 2 * type.bytes;
    if (marker > room || marker < -room) return {};
    const Index bytes = std::abs(marker);
    if (marker_at(at + type.bytes + bytes) != (record < subrecords.size() ? -bytes : bytes)) return {};
    subrecords.push_back({.first_byte = at + type.bytes, .bytes = bytes});
    at += bytes + 2 * type.bytes;
    empty += bytes == 0 ? 1 : 0;
    record_bytes += bytes;
    if (marker < 0) continue;
    for (; record < subrecords.size(); ++record) subrecords[record].record_bytes = record_bytes;
    record_bytes = 0;
  }
  return at == size && record == subrecords.size() ? subrecords : std::vector<Subrecord>();
}

/// Returns where the array's bytes lie: in all records, or in the longest ones if the others are headers or times.
std::vector<Records> records_of_values(std::vector<Subrecord> subrecords, Index offset, Index needed) {
  for (Subrecord& one : subrecords) {  // a header may end inside a record, as after `write(10) time, u`
    const Index skipped = std::clamp<Index>(offset - one.first_byte, 0, one.bytes);
    one = {.first_byte = one.first_byte + skipped,
           .bytes = one.bytes - skipped,
           .record_bytes = one.record_bytes - skipped};
  }
  std::erase_if(subrecords, [&](const Subrecord& one) { return one.bytes == 0; });
  const auto total = [&] {
    Index bytes = 0;
    for (const Subrecord& one : subrecords) bytes += one.bytes;
    return bytes;
  };
  if (total() > needed) {
    const Index longest = std::ranges::max(subrecords, {}, &Subrecord::record_bytes).record_bytes;
    std::erase_if(subrecords, [&](const Subrecord& one) { return one.record_bytes < longest; });
  }
  if (total() != needed) return {};
  std::vector<Records> parts;
  Index start = 0;
  for (const auto& [first_byte, bytes, record_bytes] : subrecords) {
    const Index before = parts.empty() || parts.back().bytes != bytes ? 0 : (start - parts.back().start) / bytes;
    if (before == 1) parts.back().stride = first_byte - parts.back().first_byte;
    if (before == 0 || first_byte != parts.back().first_byte + before * parts.back().stride)
      parts.push_back({.start = start, .first_byte = first_byte, .bytes = bytes, .stride = bytes});
    start += bytes;
  }
  return parts;
}

/// Returns the lengths of the records as text, such as "16, 4096 (3 times)".
std::string list_lengths(const std::vector<Subrecord>& subrecords) {
  std::vector<std::string> lengths;
  for (auto first = subrecords.begin(); first != subrecords.end() && lengths.size() < 8;) {
    const auto end =
        std::find_if(first, subrecords.end(), [&](const Subrecord& one) { return one.bytes != first->bytes; });
    lengths.push_back(end - first > 1 ? fmt::format("{} ({} times)", first->bytes, end - first)
                                      : fmt::to_string(first->bytes));
    first = end;
  }
  return fmt::to_string(fmt::join(lengths, ", "));
}

}  // namespace

void check_raw_layout(const RawLayout& layout) {
  if (layout == RawLayout()) return;
  require(!layout.shape.empty(), "Raw files need {}, as in {} 12,64,64,64.", "raw-shape"_option, "raw-shape"_option);
  require(std::ssize(layout.shape) <= limits::axes && std::ranges::min(layout.shape) > 0 &&
              Array{.shape = layout.shape}.values() <= limits::array_values,
          "{} needs positive sizes, for at most {} axes and 2^50 values, which are the limits.", "raw-shape"_option,
          limits::axes);
  require(type_in(layout).kind != NumberType::Kind::foreign,
          "{} must be a real type of up to 64 bits as NumPy writes it, such as '<f4', '>f8' or int16, not '{}'.",
          "raw-type"_option, layout.type);
  require(layout.order.empty() || layout.order == "C" || layout.order == "F", "{} must be C or F, not '{}'.",
          "raw-order"_option, layout.order);
  require(layout.offset.value_or(0) >= 0, "{} cannot be negative.", "raw-offset"_option);
}

Array describe_raw(const InputFile& file, const RawLayout& layout) {
  check_raw_layout(layout);
  Array array{.shape = layout.shape,
              .storage = layout.order == "F" ? Storage::fortran_order : Storage::c_order,
              .type = type_in(layout),
              .first_byte = layout.offset.value_or(0)};
  const Index needed = static_cast<Index>(array.values()) * array.type.bytes;
  const Index stored = static_cast<Index>(file.size()) - array.first_byte;
  const std::string wanted =
      fmt::format("{} of {} takes {} bytes", format_shape(array.shape), array.type.name(), needed);
  const std::string advice =
      fmt::format("Check {}, {} and {}.", "raw-shape"_option, "raw-type"_option, "raw-offset"_option);

  // The offset may pass over a header before the records, or over the first records and the next marker.
  std::string misfit;
  for (const Index start : {array.first_byte, Index{0}}) {
    for (const MarkerType marker : {MarkerType{4, false}, {4, true}, {8, false}, {8, true}}) {
      const std::vector<Subrecord> subrecords = subrecords_from(file, start, marker);
      array.records = records_of_values(subrecords, array.first_byte, needed);
      if (array.records.empty() && std::ranges::any_of(subrecords, &Subrecord::bytes))
        misfit = list_lengths(subrecords);
      if (array.records.empty()) continue;
      require(marker.big_endian == array.type.big_endian || array.type.bytes == 1,
              "{} has {}-endian Fortran record markers, so its values have that byte order too. Start {} with '{}'.",
              file.path(), marker.big_endian ? "big" : "little", "raw-type"_option, marker.big_endian ? '>' : '<');
      return array;
    }
  }
  require(misfit.empty(), "{} holds Fortran records of {} bytes, but {}. {} An offset counts the markers too.",
          file.path(), misfit, wanted, advice);
  require(stored == needed, "{} has {} bytes{}, but {}. {}{}", file.path(), std::max<Index>(stored, 0),
          array.first_byte > 0 ? " after its header" : "", wanted, stored < needed ? "It may be truncated. " : "",
          advice);
  return array;
}

}  // namespace whorl::io::detail
