#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr_attributes.h>
#include <whorl/io/layouts/formats/zarr_metadata.h>
#include <whorl/io/support/limits.h>
#include <whorl/io/support/stored_type.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::io::detail {
namespace {

using nlohmann::json;

Indices sizes_in(const json& list, Index least) {
  require(list.is_array() && std::ssize(list) <= limits::axes, "a shape is no list of at most {} sizes", limits::axes);
  Indices sizes;
  double values = 1;
  for (const json& size : list) {
    require(size.is_number_integer() && size.get<Index>() >= least, "a shape has the size {}", size.dump());
    values *= static_cast<double>(std::max<Index>(sizes.emplace_back(size), 1));
  }
  require(values <= limits::array_values, "a shape has more than 2^50 values, which is the limit");
  return sizes;
}

/// Version 3 writes a type, a codec or a grid as a name, or as an object with a name and perhaps a configuration.
std::string name_of(const json& part) { return part.is_string() ? part : part.at("name"); }
json configuration_of(const json& part) {
  return part.is_object() ? part.value("configuration", json::object()) : json::object();
}

/// xarray stores the _FillValue of a float in version 3 as the Base64 of a little-endian double.
std::optional<double> double_in_base64(const std::string& text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11 || text.back() != '=') return std::nullopt;
  std::uint64_t bits = 0;
  for (int i = 0; i < 10; ++i) bits = bits << 6U | digits.find(text[i]);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4U | digits.find(text[10]) >> 2U));
}

class NodeParser {
 public:
  NodeParser(json metadata, json attributes) : metadata_(std::move(metadata)), attributes_(std::move(attributes)) {}

  ZarrNode parse() && {
    const json& version = metadata_.at("zarr_format");
    require(version == 2 || version == 3, "it has version {} of Zarr, but only 2 and 3 are known", version.dump());
    if (version == 3) attributes_ = metadata_.value("attributes", json::object());
    require(attributes_.is_object(), "its attributes are not a JSON object");
    node_.is_array = version == 3 ? metadata_.at("node_type") == "array" : metadata_.contains("shape");
    if (node_.is_array) parse_array(version == 3);
    for (const auto& [name, value] : attributes_.items())
      node_.attributes.emplace_back(name, attribute_from_json(value));
    return std::move(node_);
  }

 private:
  void parse_array(bool is_version_3) {
    layout_.shape = sizes_in(metadata_.at("shape"), 0);
    order_.resize(layout_.shape.size());
    std::iota(order_.begin(), order_.end(), 0);
    const json names =
        is_version_3 ? metadata_.value("dimension_names", json()) : attributes_.value("_ARRAY_DIMENSIONS", json());
    attributes_.erase("_ARRAY_DIMENSIONS");
    if (names.is_array() && names.size() == order_.size()) {
      for (const json& name : names) node_.dimensions.push_back(name.is_string() ? name : "");
    }
    try {
      is_version_3 ? parse_version_3() : parse_version_2();
      check_chunks();
    } catch (const InputError& cause) {
      node_.defect = cause.what();  // the store's other arrays can still be read
      layout_.chunk.clear();
    }
    if (node_.kind != Variable::Kind::numbers || !node_.defect.empty()) return;
    parse_fill(metadata_.value("fill_value", json()));
    // xarray keeps the _FillValue as the fill value in version 2, and as an attribute in version 3.
    if (!is_version_3 && names.is_array() && !node_.storage_fill.is_empty())
      node_.attributes.emplace_back("_FillValue", node_.storage_fill);
    if (names.is_array()) node_.storage_fill = {};
    if (const json fill = attributes_.value("_FillValue", json()); fill.is_string()) {
      if (const std::optional<double> number = double_in_base64(fill)) attributes_["_FillValue"] = *number;
    }
    if (!is_version_3 && !node_.attributes.empty()) attributes_.erase("_FillValue");
  }

  void set_number_type(const std::string& name) {
    layout_.type = NumberType::from_numpy(name);
    if (layout_.type.kind == NumberType::Kind::foreign) node_.kind = Variable::Kind::other;
    if (name != "bool" && name != "|b1") return;
    // NetCDF has no booleans, and xarray knows them by this attribute.
    layout_.type = NumberType::from_numpy("i1");
    attributes_["dtype"] = "bool";
  }

  void set_text_type(ZarrLayout::Texts texts, Index bytes) {
    node_.kind = Variable::Kind::texts;
    layout_.texts = texts;
    layout_.type.bytes = bytes;
    require(bytes > 0 && bytes <= limits::metadata_bytes, "its texts have {} bytes each", bytes);
  }

  void set_separator(const std::string& separator) {
    require(separator == "." || separator == "/", "its chunks' names have the separator '{}'", separator);
    layout_.key_separator = separator[0];
  }

  void parse_version_2() {
    const std::string type = metadata_.at("dtype").is_string() ? metadata_["dtype"] : "records";
    int length = 0;
    if (type.size() > 2) std::from_chars(&type[2], type.data() + type.size(), length);
    if (type.starts_with("<U")) {
      set_text_type(ZarrLayout::Texts::utf32, Index{4} * length);
    } else if (type.starts_with("|S")) {
      set_text_type(ZarrLayout::Texts::bytes, length);
    } else {
      set_number_type(type);
    }
    layout_.chunk = sizes_in(metadata_.at("chunks"), 1);
    if (metadata_.at("order") == "F") std::ranges::reverse(order_);
    if (const json separator = metadata_.value("dimension_separator", json()); !separator.is_null())
      set_separator(separator);
    for (const json& filter : metadata_.value("filters", json())) add_codec(filter.at("id"), filter);
    if (const json& compressor = metadata_.at("compressor"); !compressor.is_null())
      add_codec(compressor.at("id"), compressor);
  }

  void parse_version_3() {
    const json& type = metadata_.at("data_type");
    if (name_of(type) == "fixed_length_utf32" || name_of(type) == "null_terminated_bytes") {
      set_text_type(name_of(type).ends_with("32") ? ZarrLayout::Texts::utf32 : ZarrLayout::Texts::bytes,
                    sizes_in(json::array({configuration_of(type).at("length_bytes")}), 0)[0]);
    } else {
      set_number_type(name_of(type));
    }
    const json& grid = metadata_.at("chunk_grid");
    require(name_of(grid) == "regular", "its chunks form a {} grid, and only regular ones can be read", name_of(grid));
    layout_.chunk = sizes_in(configuration_of(grid).at("chunk_shape"), 1);
    require(metadata_.value("storage_transformers", json()).empty(),
            "it has a storage transformer, which cannot be read");
    const json& keys = metadata_.at("chunk_key_encoding");
    require(name_of(keys) == "default" || name_of(keys) == "v2", "its chunks' names have the encoding {}",
            name_of(keys));
    if (name_of(keys) == "default") layout_.key_prefix = "c";
    set_separator(configuration_of(keys).value("separator", layout_.key_prefix.empty() ? "." : "/"));
    add_codecs(metadata_.at("codecs"));
  }

  void add_codecs(const json& codecs) {
    for (const json& codec : codecs) {
      const bool is_sharding = name_of(codec) == "sharding_indexed";
      require(!is_sharding || (codecs.size() == 1 && layout_.shard.empty()),
              "its shards are nested, transposed or compressed as a whole, which cannot be read");
      is_sharding ? set_sharding(configuration_of(codec)) : add_codec(name_of(codec), configuration_of(codec));
    }
  }

  void add_codec(std::string name, const json& configuration) {
    if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
    if (name == "bytes") {
      layout_.type.big_endian = configuration.value("endian", "little") == "big";
    } else if (name == "vlen-utf8") {
      set_text_type(ZarrLayout::Texts::variable, 1);
    } else if (name == "transpose") {
      Indices order = sizes_in(configuration.at("order"), 0);
      require(std::ranges::is_permutation(order, order_), "its transposition does not fit its axes");
      for (Index& axis : order) axis = order_[axis];
      order_ = order;
    } else if (name != "bitround") {  // which only rounds what is written
      layout_.codecs.push_back(&zarr_codec(name));
    }
  }

  void set_sharding(const json& configuration) {
    layout_.shard = std::exchange(layout_.chunk, sizes_in(configuration.at("chunk_shape"), 1));
    layout_.has_index_first = configuration.value("index_location", "end") == "start";
    const json& codecs = configuration.at("index_codecs");
    layout_.has_index_checksum = codecs.size() == 2 && name_of(codecs.at(1)) == "crc32c";
    require(name_of(codecs.at(0)) == "bytes" && configuration_of(codecs.at(0)).value("endian", "little") == "little" &&
                (codecs.size() == 1 || layout_.has_index_checksum),
            "the index of its shards has other codecs than little-endian bytes and crc32c");
    const auto divides = [](Index shard, Index chunk) { return shard % chunk == 0; };
    require(std::ranges::equal(layout_.shard, layout_.chunk, divides), "its chunks do not divide its shards");
    require(product(layout_.shard) / product(layout_.chunk) <= limits::metadata_bytes / 16,
            "a shard has more than {} chunks, which is the limit", limits::metadata_bytes / 16);
    add_codecs(configuration.at("codecs"));
  }

  void check_chunks() {
    require(layout_.chunk.size() == layout_.shape.size(), "its chunks do not fit its shape");
    require(product(layout_.chunk) <= limits::chunk_bytes / std::max<Index>(layout_.type.bytes, 1),
            "its chunks are larger than 2 GiB, which is the limit");
    layout_.strides.resize(order_.size());
    Index stride = 1;
    for (std::size_t i = order_.size(); i-- > 0;)
      layout_.strides[order_[i]] = std::exchange(stride, stride * layout_.chunk[order_[i]]);
  }

  /// A chunk without a file is not lost: writers leave out those that hold only the fill value, or zeros if it is null.
  void parse_fill(const json& fill) {
    if (fill.is_null()) return;
    const StoredType type{.bytes = static_cast<int>(layout_.type.bytes)};
    const std::string text = fill.is_string() ? fill : "";
    if (layout_.type.is_integer()) {
      node_.storage_fill = attribute_from_json(fill);
      require(node_.storage_fill.integers.size() == 1, "its fill value {} is no integer", fill.dump());
      layout_.fill = node_.storage_fill.integers[0];
      return;
    }
    if (text.starts_with("0x")) {
      layout_.fill = std::strtoull(text.c_str(), nullptr, 16);
    } else {
      require(fill.is_number() || text == "NaN" || text.ends_with("Infinity"), "its fill value {} is no number",
              fill.dump());
      layout_.fill = type.from_physical(fill.is_number() ? fill.get<double>() : std::strtod(text.c_str(), nullptr));
    }
    node_.storage_fill = {.type = layout_.type, .numbers = {type.to_number(layout_.fill)}};
  }

  json metadata_;
  json attributes_;
  ZarrNode node_;
  ZarrLayout& layout_ = node_.layout;
  Indices order_;  // the axes in the order in which a chunk stores them
};

std::string metadata_in(const std::string& file) {
  if (!stamp_if_any(file)) return "";
  const InputFile input(file);
  require(std::cmp_less_equal(input.size(), limits::metadata_bytes), "{} has more than {} MiB, which is the limit.",
          file, limits::metadata_bytes >> 20);
  return input.size() > 0 ? input.read(0, input.size()) : " ";
}

}  // namespace

ZarrNode ZarrNode::parse(std::string_view metadata, std::string_view attributes) {
  try {
    return NodeParser(parse_python_json(metadata), attributes.empty() ? json::object() : parse_python_json(attributes))
        .parse();
  } catch (const json::exception& error) {
    const std::string_view words = error.what();
    throw InputError(std::string(words.substr(words.find(' ') + 1)));
  }
}

ZarrNode ZarrNode::read(const std::string& folder) {
  std::string name = "zarr.json";
  for (const char* older : {".zarray", ".zgroup"}) {
    if (!stamp_if_any(fmt::format("{}/{}", folder, name))) name = older;
  }
  const std::string metadata = metadata_in(folder + "/" + name);
  const std::string attributes = name == "zarr.json" ? "" : metadata_in(folder + "/.zattrs");
  try {
    return parse(metadata, attributes);
  } catch (const InputError& cause) {
    fail<InputError>("Cannot read the Zarr metadata in {}, which may be damaged: {}.", folder, cause.what());
  }
}

}  // namespace whorl::io::detail
