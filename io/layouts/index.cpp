// A signature with the version, a checksum, and then each listing: its length, and a CBOR array.
#include <whorl/core/check.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace whorl::io::detail {

using nlohmann::json;

namespace {

// Each record is stored as the list of these members.

auto members(NumberType& type) { return std::tie(type.kind, type.bytes, type.big_endian); }
auto members(FileStamp& stamp) { return std::tie(stamp.bytes, stamp.modified, stamp.changed, stamp.inode); }
auto members(Records& part) { return std::tie(part.start, part.first_byte, part.bytes, part.stride, part.file); }
auto members(Dimension& dimension) { return std::tie(dimension.name, dimension.scale); }
auto members(TimeList& list) { return std::tie(list.values, list.units, list.calendar, list.rounding, list.defect); }

auto members(Array& a) {
  return std::tie(a.path, a.shape, a.defect, a.soft_link, a.lost, a.axes, a.has_guessed_axes, a.dimensions, a.series,
                  a.components, a.ancillary, a.letter, a.ends, a.units, a.calendar, a.fill_values, a.exact_fills,
                  a.valid_min, a.valid_max, a.scale, a.offset, a.format, a.storage, a.type, a.first_byte, a.records,
                  a.chunk, a.filters, a.sources, a.lacks_source, a.completeness);
}

auto members(Listing& listing) {
  return std::tie(listing.file, listing.stamp, listing.format, listing.arrays, listing.scalars, listing.times,
                  listing.is_one_array, listing.defect);
}

template <class Record>
concept HasMembers = requires(Record record) { members(record); };

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): found by their argument's namespace
template <HasMembers Record>
void to_json(json& row, Record record) {
  std::apply([&](const auto&... member) { (row.push_back(member), ...); }, members(record));
}

template <HasMembers Record>
void from_json(const json& row, Record& record) {
  std::size_t next = 0;
  std::apply([&](auto&... member) { (row.at(next++).get_to(member), ...); }, members(record));
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

/// Raise it whenever a listing's members change, or what the conventions make of a file.
constexpr std::string_view signature = "whorl index 3\n";

std::string bytes_of(std::uint64_t number) { return {reinterpret_cast<const char*>(&number), sizeof(number)}; }

std::string_view take(std::string_view& bytes, std::size_t count) {
  require(count <= bytes.size(), "The index of the data is cut short.");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

std::uint64_t take_number(std::string_view& bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, take(bytes, sizeof(number)).data(), sizeof(number));
  return number;
}

}  // namespace

std::string to_index(std::span<const Listing> files) {
  std::string body;
  for (const Listing& listing : files) {
    std::string bytes;
    json::to_cbor(json(listing), bytes);
    body += bytes_of(bytes.size()) + bytes;
  }
  return std::string(signature) + bytes_of(checksum_of(std::as_bytes(std::span(body)))) + body;
}

std::vector<Listing> from_index(std::string_view bytes) {
  require(take(bytes, signature.size()) == signature, "The index of the data has another version.");
  const std::uint64_t checksum = take_number(bytes);
  require(checksum == checksum_of(std::as_bytes(std::span(bytes))), "The index of the data is damaged.");
  std::vector<Listing> files;
  while (!bytes.empty()) {
    Listing& listing = files.emplace_back(json::from_cbor(take(bytes, take_number(bytes))).get<Listing>());
    for (std::vector<Array>* arrays : {&listing.arrays, &listing.scalars}) {
      for (Array& array : *arrays) std::tie(array.file, array.stamp) = std::tie(listing.file, listing.stamp);
    }
  }
  return files;
}

std::vector<Listing> read_index(const std::filesystem::path& file) {
  try {
    return from_index(read_text(file));
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace whorl::io::detail
