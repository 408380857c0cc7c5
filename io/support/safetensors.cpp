// A file is the header's length in 8 bytes, a JSON header, and the tensors' bytes without gaps, all little-endian.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/io/support/tensor_checksum.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

namespace whorl::io {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
constexpr std::size_t header_start = sizeof(std::uint64_t);
constexpr std::size_t largest_header = 100'000'000;  // as in the reference implementation

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

double decode_half(const char* bytes) {
  const unsigned bits = load<std::uint16_t>(bytes);
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1fU);
  const double fraction = bits & 0x3ffU;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1f) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

double decode_bfloat(const char* bytes) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(load<std::uint16_t>(bytes)) << 16U);
}

struct ElementType {
  std::string_view name;
  std::size_t bytes;
  double (*decode)(const char*) = nullptr;  ///< Null for the types that are left out.
};

// clang-format off
constexpr auto element_types = std::to_array<ElementType>({
    {"F64", 8, load<double>},
    {"F32", 4, [](const char* bytes) -> double { return load<float>(bytes); }},
    {"F16", 2, decode_half},
    {"BF16", 2, decode_bfloat},
    {"I64", 8}, {"I32", 4}, {"I16", 2}, {"I8", 1}, {"U64", 8}, {"U32", 4}, {"U16", 2}, {"U8", 1}, {"BOOL", 1}});
// clang-format on

/// A tensor as the header describes it.
struct Entry {
  std::string name;
  const ElementType* type;
  std::vector<Index> shape;
  std::size_t begin;
  std::size_t end;
};

/// Nothing if a size is negative or the product overflows.
std::optional<std::size_t> bytes_of(const std::vector<Index>& shape, std::size_t element_bytes) {
  std::size_t bytes = element_bytes;
  for (const Index size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

class Reader {
 public:
  using Bytes = std::function<std::string(std::size_t offset, std::size_t count)>;

  Reader(std::string path, std::size_t size, Bytes bytes)
      : path_(std::move(path)), size_(size), bytes_(std::move(bytes)) {}

  TensorFile read() {
    const Json header = read_header();
    TensorFile contents;
    std::vector<Entry> entries;
    for (const auto& [name, description] : header.items()) {
      if (name != metadata_key) {
        entries.push_back(parse_entry(name, description));
      } else if (!description.is_null()) {
        expect(description.is_object() && std::ranges::all_of(description, &Json::is_string),
               "its metadata is not text");
        description.get_to(contents.metadata);
      }
    }
    require_tiling(entries);
    for (const Entry& entry : entries) {
      if (entry.type->decode != nullptr)
        contents.tensors[entry.name] = {.shape = entry.shape, .values = values_of(entry)};
    }
    detail::verify_checksum(contents, path_);
    return contents;
  }

 private:
  void expect(bool condition, std::string_view fault) const {
    require(condition, "{} is not a valid safetensors file: {}.", path_, fault);
  }

  void require_size(std::size_t bytes) const {
    require(bytes <= size_, "{} is truncated: it has {} bytes, but needs at least {}. Copy it again.", path_, size_,
            bytes);
  }

  Json read_header() {
    require_size(header_start);
    const auto length = load<std::uint64_t>(bytes_(0, header_start).data());
    expect(length <= largest_header, "it does not begin with the length of a header");
    data_start_ = header_start + length;
    require_size(data_start_);
    const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
      expect(depth < 8, "its header is nested too deeply");
      return true;
    };
    const std::string text = bytes_(header_start, length);
    Json header = Json::parse(text, limit_depth, /*allow_exceptions=*/false);
    // The parser would take a zero byte for the end.
    expect(header.is_object() && text.find('\0') == std::string::npos, "its header is not a JSON object");
    return header;
  }

  Entry parse_entry(const std::string& name, const Json& description) const {
    const auto sizes_at = [&](const char* key) {
      const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<Index>() >= 0; };
      const auto list = description.find(key);
      expect(list != description.end() && list->is_array() && std::ranges::all_of(*list, is_size),
             fmt::format("the tensor {} has no valid {}", name, key));
      return list->get<std::vector<Index>>();
    };
    const std::vector<Index> shape = sizes_at("shape");
    const std::vector<Index> offsets = sizes_at("data_offsets");
    expect(offsets.size() == 2 && offsets[0] <= offsets[1],
           fmt::format("the tensor {} has no valid data_offsets", name));
    const auto dtype = description.find("dtype");
    expect(dtype != description.end() && dtype->is_string(), fmt::format("the tensor {} has no valid dtype", name));

    const auto type_name = dtype->get<std::string>();
    const auto* type = std::ranges::find(element_types, type_name, &ElementType::name);
    require(type != element_types.end(), "The tensor {} in {} has the type {}. Save it as F32, F64, F16 or BF16.", name,
            path_, type_name);
    const auto begin = static_cast<std::size_t>(offsets[0]);
    const auto end = static_cast<std::size_t>(offsets[1]);
    expect(bytes_of(shape, type->bytes) == end - begin,
           fmt::format("the tensor {} has {} bytes for the shape ({})", name, end - begin, fmt::join(shape, ", ")));
    return {.name = name, .type = type, .shape = shape, .begin = begin, .end = end};
  }

  void require_tiling(std::vector<Entry>& entries) const {
    std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    std::size_t next = 0;
    for (const Entry& entry : entries) {
      expect(entry.begin == next, fmt::format("the tensor {} overlaps another or follows a gap", entry.name));
      next = entry.end;
    }
    require_size(data_start_ + next);
    expect(data_start_ + next == size_, "bytes follow its last tensor");
  }

  std::vector<float> values_of(const Entry& entry) {
    const std::string bytes = bytes_(data_start_ + entry.begin, entry.end - entry.begin);
    std::vector<float> values(bytes.size() / entry.type->bytes);
    if (entry.type->name == "F32") {  // the checksum needs every bit, even of a NaN
      std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
      return values;
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double value = entry.type->decode(&bytes[i * entry.type->bytes]);
      require(!std::isfinite(value) || std::abs(value) <= std::numeric_limits<float>::max(),
              "The tensor {} in {} holds {:g}, which overflows float32.", entry.name, path_, value);
      values[i] = static_cast<float>(value);
    }
    return values;
  }

  std::string path_;
  std::size_t size_;
  Bytes bytes_;
  std::size_t data_start_ = 0;
};

std::string make_header(const std::string& path, const TensorFile& contents) {
  Json header = Json::object();
  header[metadata_key] = detail::metadata_with_checksum(contents);
  std::size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    const std::size_t bytes = tensor.values.size() * sizeof(float);
    require(name != metadata_key, "Cannot write {}: no tensor may be called {}.", path, name);
    require(bytes_of(tensor.shape, sizeof(float)) == bytes, "Cannot write {}: {} has {} values for the shape ({}).",
            path, name, tensor.values.size(), fmt::join(tensor.shape, ", "));
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  try {
    std::string text = header.dump();
    text.resize(round_up(std::ssize(text), 8), ' ');  // aligns the values for readers that map the file
    return text;
  } catch (const Json::type_error&) {
    fail<InputError>("Cannot write {}: a tensor's name or the metadata is not valid UTF-8.", path);
  }
}

void for_each_part(const std::string& path, const TensorFile& contents,
                   const std::function<void(std::span<const std::byte>)>& take) {
  const std::string header = make_header(path, contents);
  const std::array<std::uint64_t, 1> length{header.size()};
  take(std::as_bytes(std::span(length)));
  take(std::as_bytes(std::span(header)));
  for (const auto& [name, tensor] : contents.tensors) take(std::as_bytes(std::span(tensor.values)));
}

}  // namespace

TensorFile read_safetensors(const std::filesystem::path& path) {
  const detail::InputFile file(path);
  return Reader(path, file.size(), [&](std::size_t offset, std::size_t count) { return file.read(offset, count); })
      .read();
}

TensorFile parse_safetensors(const std::string& bytes, const std::string& source) {
  return Reader(source, bytes.size(),
                [&](std::size_t offset, std::size_t count) { return bytes.substr(offset, count); })
      .read();
}

std::string to_safetensors(const TensorFile& contents) {
  std::string bytes;
  for_each_part("a model", contents, [&](std::span<const std::byte> part) {
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
  });
  return bytes;
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& contents) {
  AtomicFile file(path);
  std::size_t offset = 0;
  for_each_part(path, contents, [&](std::span<const std::byte> part) {
    file.write_at(offset, part);
    offset += part.size();
  });
  file.commit();
}

}  // namespace whorl::io
