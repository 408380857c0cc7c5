// A .npy file's skeleton is its header. A raw file's is a signature and a map in CBOR.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/restore/plain_skeleton.h>
#include <whorl/io/restore/source_files.h>

#include <nlohmann/json.hpp>

namespace whorl::io::detail {
namespace {

constexpr std::string_view raw_signature = "\x93WHRAW";

std::string npy_skeleton(const Field& field) {
  std::string header = InputFile(field.array.file).read(0, field.array.first_byte);
  const Indices shape = counts_of(field.selected());
  if (shape == field.array.shape) return header;
  // A slice only shortens the numbers, so the new shape fits where the old one was.
  const std::size_t first = header.rfind('(');
  std::string text = fmt::format("({}{})", fmt::join(shape, ","), shape.size() == 1 ? "," : "");
  text.resize(header.rfind(')') + 1 - first, ' ');
  return header.replace(first, text.size(), text);
}

/// A header and record markers describe the whole array, so a slice of it is restored without them.
std::string raw_skeleton(const Field& field) {
  const Array& array = field.array;
  const InputFile file(array.file);
  const Index total = product(array.shape) * array.type.bytes;
  nlohmann::json fillers = nlohmann::json::array();
  if (counts_of(field.selected()) == array.shape) {
    require(static_cast<double>(file.size() - total) <= carried_limits::file,
            "{} holds more than {:.0f} MiB beside its values, which is the limit for an archive.", array.file,
            carried_limits::file / carried_limits::mib);
    Index end = 0;
    const auto add_up_to = [&](Index position, Index first_byte) {
      const std::string bytes = file.read(end, first_byte - end);
      if (!bytes.empty()) fillers.push_back({position, nlohmann::json::binary({bytes.begin(), bytes.end()})});
    };
    const std::vector<Records> parts =
        array.records.empty() ? std::vector{Records{.first_byte = array.first_byte, .bytes = total}} : array.records;
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      const Index stop = part + 1 == parts.end() ? total : part[1].start;
      for (Index position = part->start, first_byte = part->first_byte; position < stop;
           position += part->bytes, first_byte += part->stride) {
        add_up_to(position, first_byte);
        end = first_byte + part->bytes;
      }
    }
    add_up_to(total, static_cast<Index>(file.size()));
  }
  std::string bytes(raw_signature);
  nlohmann::json::to_cbor({{"fortran_order", array.storage == Storage::fortran_order},
                           {"big_endian", array.type.big_endian},
                           {"fillers", fillers}},
                          bytes);
  return bytes;
}

}  // namespace

std::string PlainSkeleton::bytes_for(const Field& field) {
  return field.array.format == FileFormat::raw ? raw_skeleton(field) : npy_skeleton(field);
}

std::optional<PlainSkeleton> PlainSkeleton::from_bytes(std::string_view bytes) {
  if (bytes.starts_with("\x93NUMPY")) {
    return PlainSkeleton{.is_fortran_order = bytes.find("True") != std::string::npos,
                         .is_big_endian = bytes.find('>', bytes.find("descr")) != std::string::npos,
                         .fillers = {{.bytes = std::string(bytes)}}};
  }
  if (!bytes.starts_with(raw_signature)) return std::nullopt;
  try {
    const nlohmann::json map = nlohmann::json::from_cbor(bytes.substr(raw_signature.size()));
    PlainSkeleton skeleton{.is_fortran_order = map.at("fortran_order"), .is_big_endian = map.at("big_endian")};
    for (const nlohmann::json& filler : map.at("fillers")) {
      const std::vector<std::uint8_t>& own = filler.at(1).get_binary();
      skeleton.fillers.push_back({.position = filler.at(0), .bytes = {own.begin(), own.end()}});
    }
    return skeleton;
  } catch (const nlohmann::json::exception&) {
    fail<InputError>("The archive's record of a raw file is damaged.");
  }
}

}  // namespace whorl::io::detail
