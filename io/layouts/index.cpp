// A signature with the version, a checksum, and then each listing: its length, and a CBOR array.
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

namespace whorl::io::detail {
namespace {

using nlohmann::json;

/// Raise it whenever a listing's members change, or what the conventions make of a file.
constexpr std::string_view signature = "whorl index 2\n";

auto members(Array& a) {
  return std::tie(a.path, a.shape, a.defect, a.soft_link, a.lost, a.axes, a.series, a.components, a.ancillary,
                  a.fill_values, a.scale, a.offset, a.storage, a.type.kind, a.type.bytes, a.type.big_endian,
                  a.first_byte, a.chunk, a.filters, a.sources, a.lacks_source);
}

auto members(Listing& listing) {
  return std::tie(listing.file, listing.stamp.bytes, listing.stamp.modified, listing.stamp.changed, listing.stamp.inode,
                  listing.is_npy);
}

template <class Record>
json to_row(Record record) {
  json row = json::array();
  std::apply([&](const auto&... member) { (row.push_back(member), ...); }, members(record));
  return row;
}

template <class Record>
Record from_row(const json& row) {
  Record record;
  std::size_t next = 0;
  std::apply([&](auto&... member) { (row.at(next++).get_to(member), ...); }, members(record));
  return record;
}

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

/// Whether a listing depends only on its own file. Otherwise it may be stale even though that file is unchanged.
bool stands_alone(const Listing& listing) {
  return std::ranges::none_of(listing.arrays, [](const Array& array) {
    return !array.defect.empty() || array.lacks_source || !array.sources.empty();
  });
}

}  // namespace

std::string to_index(std::span<const Listing> files) {
  std::string body;
  for (const Listing& listing : files) {
    json rows = json::array({to_row(listing)});
    for (const Array& array : listing.arrays) rows.push_back(to_row(array));
    std::string bytes;
    json::to_cbor(rows, bytes);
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
    const json rows = json::from_cbor(take(bytes, take_number(bytes)));
    Listing& listing = files.emplace_back(from_row<Listing>(rows.at(0)));
    for (std::size_t i = 1; i < rows.size(); ++i) {
      Array& array = listing.arrays.emplace_back(from_row<Array>(rows[i]));
      array.file = listing.file;
      array.stamp = listing.stamp;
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

std::vector<Listing> list_files(std::span<const std::string> files, std::vector<Listing> known) {
  std::map<std::string, Listing*> by_file;
  for (Listing& listing : known) by_file[listing.file] = &listing;
  std::vector<Listing> listings;
  ProgressMeter meter("Listing files", std::ssize(files));
  for (const std::string& file : files) {
    const auto found = by_file.find(file);
    const bool still_holds =
        found != by_file.end() && stands_alone(*found->second) && found->second->stamp == stamp_of(file);
    listings.push_back(still_holds ? std::move(*found->second) : list_file(file));
    meter.advance();
  }
  return listings;
}

}  // namespace whorl::io::detail
